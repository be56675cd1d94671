"""Coverage-guided fuzzing of the gateway's parsers, with atheris.

python -m tests.gateway_proxy.fuzz hello|request|response|query -max_total_time=60
"""

import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["gateway_proxy", "core"]):
    from tests.gateway_proxy import properties
    from tests.gateway_proxy.samples import SAMPLES

target = sys.argv[1]
corpus = Path(tempfile.mkdtemp(prefix=f"fuzz-{target}-"))
for number, sample in enumerate(SAMPLES[target]):
    (corpus / str(number)).write_bytes(sample)
options = [sys.argv[0], f"-artifact_prefix={corpus}/", *sys.argv[2:], str(corpus)]
atheris.Setup(options, getattr(properties, f"check_{target}"))
atheris.Fuzz()
