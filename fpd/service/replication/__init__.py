"""A primary and its replicas, joined by NATS JetStream. A single board loads none of it."""
