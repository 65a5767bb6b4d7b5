"""The outputs' sections in the configuration, and what `fpd outputs` says when it cannot start."""

import re
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import msgspec
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from fpd.config import SECTIONS, load_config
from fpd.errors import ConfigError
from fpd.outputs.messages import EVENT_TYPES, Message
from fpd.outputs.sections import load_sections
from fpd.outputs.settings import KINDS
from fpd.system.output_checks import check_outputs
from tests.outputs.installation import COMMAND

MANUAL = (Path(__file__).parents[2] / "docs" / "outputs.md").read_text()
SOUND = {
    "relay": {"reader": "'a'", "lock": "17"},
    "osdp": {"reader": "'a'", "port": "'bus'"},
    "mqtt": {"url": "'mqtt://broker.test'"},
    "webhook": {"url": "'http://receiver.test'"},
}


@pytest.fixture
def file(tmp_path):
    return tmp_path / "fpd.toml"


def test_the_environment_overrides_a_section_or_makes_one(file):
    file.write_text("[relay.front-door]\nlock = '17'\n[relay.gate]\nreader = 'in, out'\nlock = 'GPIO4'")
    environment = {"FPD_RELAY_FRONT_DOOR_UNLOCK_S": "5", "FPD_MQTT_URL": "mqtt://broker.test"}
    front, gate, mqtt = load_sections(file, environment)
    assert (front.reader, front.lock, front.unlock_s) == (("front-door",), 17, 5)
    assert (gate.reader, gate.lock, gate.unlock_s) == (("in", "out"), "GPIO4", 3)
    assert (mqtt.name, mqtt.unlock) == ("mqtt", ())


def test_the_daemons_pass_over_a_section_however_wrong_it_is(file):
    file.write_text("dpi = 400\n[mqtt]\nulr = 5\ndpi = 1\n[[relay]]")
    assert load_config(file).dpi == 400 and set(SECTIONS) == set(KINDS)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[relay.a]\nlock = 1\n[relay.b]\nlock = true", "line 4: bad value True for lock. Write it like 17"),
        ("[relay.a]\nlok = 1", "line 2: unknown key 'lok' in [relay.a]. Did you mean lock?"),
        ("[relay.a]", "line 1: [relay.a] needs the key lock"),
        ("[relay]\nlock = 1", "which reader it belongs to"),
        ("[[relay]]\nlock = 1", "[relay.NAME] for each of several"),
        ("[relay.a]\nlock = 1\ninvert = 'buzer'", "Did you mean buzzer?"),
        ("[relay.a]\nlock = 1\ninvert = 'buzzer'", "buzzer, which has no line"),
        (
            "[relay.a]\nlock = 1\n[relay.b]\nlock = 2\nbuzzer = '1'",
            "lock in [relay.a] and buzzer in [relay.b]",
        ),
        ("[mqtt]\nurl = 'broker:1883'", 'Write url like "mqtt://broker.local:1883"'),
        ("[mqtt]\nurl = 'mqtt://b:99999'", "Write url like"),
        ("[mqtt]\nurl = 'mqtt://ann:sesame@b'", "Keep the user and the password out"),
        ("[mqtt]\nurl = 'mqtt://b'\npassword = 'sesame'", "name that in password_file"),
        ("[mqtt]\nurl = 'mqtt://b'\nca_file = 'ca.pem'", "must begin with mqtts://"),
        ("[mqtt]\nurl = 'mqtt://b'\ntopic = 'fpd/#'", "bad value 'fpd/#' for topic"),
        ("[mqtt]\nurl = 'mqtt://b'\nunlock = true", 'Write it like "front-door"'),
        ("[osdp.a]\nport = 'p'\nformat = 'wiegand-26'", "Did you mean wiegand26?"),
        ("[osdp.a]\nport = 'p'\nfacility = 256", "facility is at most 255"),
        ("[webhook]\nurl = 'http://b'\nevents = ['matched']", "Did you mean match?"),
        ("[mqqt]", "unknown section [mqqt]. Did you mean mqtt?"),
    ],
)
def test_a_mistake_is_named_with_a_remedy_and_without_a_secret(file, text, message):
    file.write_text(text)
    with pytest.raises(ConfigError, match=re.escape(message)) as raised:
        load_config(file)
        load_sections(file)
    assert "sesame" not in str(raised.value)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=300)
@given(
    st.sampled_from([(kind, key) for kind in KINDS for key in KINDS[kind].__struct_fields__]),
    st.sampled_from(
        ["1", "-1.5", "nan", "true", "[]", "[1]", "{}", "1979-05-27", '""', '"http://["', r'"\u0000"']
    ),
)
def test_any_line_loads_or_is_a_config_error(file, place, value):
    kind, key = place
    file.write_text(f"[{kind}]\n" + "".join(f"{k} = {v}\n" for k, v in (SOUND[kind] | {key: value}).items()))
    with suppress(ConfigError):
        assert load_sections(file)[0].name == kind


def test_the_doctor_warns_of_a_secret_that_everyone_can_read(file):
    file.write_text("[webhook]\nurl = 'http://receiver.test'\nsecret_file = 'secret'")
    (secret := file.with_name("secret")).touch()
    for mode, is_warned in ((0o644, True), (0o600, False)):
        secret.chmod(mode)
        findings = check_outputs(load_sections(file), None)
        assert any("every user can read" in each.detail for each in findings) == is_warned


@pytest.mark.parametrize(
    ("text", "message"), [("", "names no output"), ("[mqtt]\nurl = 'mqtt://127.0.0.1:1'", "'fpd[mqtt]'")]
)
def test_no_output_or_a_missing_extra_gets_one_line(file, text, message):
    file.write_text(text)
    file.with_name("sitecustomize.py").write_text("import sys; sys.modules['aiomqtt'] = None")
    command = [*COMMAND, "--config", file, "--runtime-dir", file.parent]
    result = subprocess.run(command, env={"PYTHONPATH": file.parent}, capture_output=True, text=True)
    assert (result.returncode, result.stderr.count("\n")) == (78, 1) and message in result.stderr


def loaded_by(*modules):
    program = f"import sys, {', '.join(modules)}; print(*sys.modules)"
    return set(subprocess.check_output([sys.executable, "-c", program], text=True).split())


def test_the_outputs_load_nothing_behind_the_client_and_the_daemons_nothing_of_theirs():
    kinds = [f"fpd.outputs.{kind}" for kind in KINDS]
    heavy = {"numpy", "cv2", "onnxruntime", "sqlite_utils", "fpd.registry", "fpd.service.matcher"}
    assert not heavy & loaded_by("fpd.cli.app", "fpd.outputs.daemon", "fpd.service.systemd", *kinds)
    daemons = (
        "fpd.cli.serve",
        "fpd.service.matcher.daemon",
        "fpd.service.reader.daemon",
        "fpd.system.readers",
    )
    assert not {"fpd.outputs", "aiomqtt", "osdp", "gpiod", "httpx"} & loaded_by(*daemons)


def test_the_manual_has_every_key_and_event_and_its_examples_load(file):
    keys = {field.name for kind in (*KINDS.values(), Message) for field in msgspec.structs.fields(kind)}
    assert not [word for word in (*keys, *EVENT_TYPES) if f"`{word}`" not in MANUAL]
    file.write_text("".join(re.findall(r"```toml\n(.*?)```", MANUAL, re.DOTALL)))
    assert {type(section) for section in load_sections(file)} == set(KINDS.values())
