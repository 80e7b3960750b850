"""What the scanner misses, and what it blanks by mistake."""

import secret_samples as samples
from timing import table

from autoiso.home.secrets.blanking import blank

COUNT, SEED = 1000, 20


def missed(templates, generate):
    lines = samples.with_secrets(templates, generate, COUNT, SEED)
    return sum(secret.encode() in blank(line.encode(), name).content for name, line, secret in lines)


def secrets(world):
    rows = [
        [kind, str(missed(samples.NAMED, generate)), str(missed(samples.UNNAMED, generate))]
        for kind, generate in samples.GENERATORS.items()
    ]
    table(f"Secrets missed, of {COUNT:,}", ["Literal", "under a telling name", "under a harmless one"], rows)
    altered = sum(bool(blank(line.encode(), name).lines) for name, line in samples.harmless(COUNT * 5, SEED))
    print(f"\nOf {COUNT * 5:,} harmless lines, {altered} were altered.")
