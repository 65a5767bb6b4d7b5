"""Serial fingerprint modules that speak the ZhianTec protocol: R30x, R503, AS608, ZFM."""
