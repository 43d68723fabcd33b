"""Schemathesis, against the description that the server gives of itself."""

import os
import subprocess
import sys

from ..world import record

_HOOKS = """
import schemathesis

@schemathesis.hook
def before_load_schema(context, raw_schema):
    # No generator would guess the model's hash or a valid record, and all would stop at the first check.
    good, schemas = {good}, raw_schema["components"]["schemas"]
    for field in ("model_id", "model_hash"):
        schemas["Record"]["properties"][field]["enum"] = [good[field]]
    for field, value in good.items():
        schemas["Record"]["properties"][field]["examples"] = [value]
    schemas["Batch"]["examples"] = [dict(records=[good])]
"""


def test_schemathesis_finds_no_fault(site, tmp_path):
    study = site.add_study(level="ordered")
    (tmp_path / "hooks.py").write_text(_HOOKS.format(good=record()))
    # One token for each route, or the first withdrawal would turn every upload into a 410.
    uploader, leaver = site.enrol(study, "P1"), site.enrol(study, "P2")
    (tmp_path / "schemathesis.toml").write_text(f"""
        hooks = "hooks.py"
        generation.max-examples = {os.environ.get("PRIVSDK_FUZZ_EXAMPLES", 40)}
        # A schema cannot say which shapes and periods fit together.
        checks.positive_data_acceptance.expected-statuses = [200, 204, 409, 422]
        checks.negative_data_rejection.expected-statuses = [400, 401, 404, 405, 409, 413, 422]
        [[operations]]
        include-path = ["/v1/records", "/v1/study", "/v1/model/{{file}}", "/v1/consent"]
        headers.Authorization = "Bearer {uploader.token}"
        [[operations]]
        include-path = "/v1/stop"
        headers.Authorization = "Bearer {site.enrol(study, "P3").token}"
        [[operations]]
        include-path = "/v1/withdrawal"
        headers.Authorization = "Bearer {leaver.token}"
    """)
    flags = "--checks", "all", "--seed", "0", "--request-timeout", "120", "--suppress-health-check", "all"
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{site.url}/openapi.json", *flags]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    print(*(line[:400] for line in result.stdout.splitlines()), sep="\n")
    assert result.returncode == 0, result.stderr
    assert site.upload(uploader).status_code == 200 and site.upload(leaver).status_code == 410
    assert site.stored_ids(), "no generated record was valid"
