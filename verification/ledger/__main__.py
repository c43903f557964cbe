"""Record the present verdicts as the expected ones: python -m cdsa_bounds.verification.ledger"""

import json
from pathlib import Path

from cdsa_bounds.bounds.statements import FORMS
from cdsa_bounds.verification.ledger import audit

if __name__ == "__main__":
    claims = audit().claims
    verdicts = {form: {claim.id: claim.verdict for claim in claims if claim.form == form} for form in FORMS}
    Path(__file__).with_name("verdicts.json").write_text(json.dumps(verdicts, indent=2) + "\n", encoding="utf-8")
