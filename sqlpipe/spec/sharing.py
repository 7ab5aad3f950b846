"""Text on its way out of the project, in a page or an alert, where even what only looks like a secret is masked."""

import re

from sqlpipe.spec.secrets import MASK, Secrets

_WORD = r"(?:passw(?:or)?d|passphrase|pwd|secret|token|credential|(?:api|access|account|private)[_-]?key)\w{0,20}"
_QUOTED = r"""'(?!\{\{|@)(?:[^']|'')+'|"(?!\{\{|@)[^"\n]+\""""
_HINT = re.compile(rf"://|bearer |identified by|_key|{_WORD}", re.IGNORECASE)
# In each, the last group is the secret.
_LOOKALIKES = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        r"(://[^/:@\s]{0,200}:)([^/\s]{1,500})(?=@)",
        r"([?&](?:sig|signature|code|key|x-amz-\w+)=)([^\s&'\"]+)",
        r"(hooks\.slack\.com/|webhook\.office\.com/|discord\.com/api/webhooks/)([^\s'\"]+)",
        r"(\bbearer )((?=[\w.~+/=-]{0,200}\d)[\w.~+/=-]{8,})",
        rf"({_WORD}=)((?![{{@'\"])[^\s;&'\"]+)",
        rf"""({_WORD}["']?\s{{0,9}}[=:]\s{{0,9}}N?)({_QUOTED})""",
        r"(\b(?:password|secret|identified by)\s{1,9})('(?:[^']|'')+')",
        rf"""(\b(?:env_)?var\(\s*["']\w{{0,60}}?(?:{_WORD}|_key)["']\s*,\s*)({_QUOTED})""",
    )
]
_URL = re.compile(r"(https?://[^/?\s'\"]+)[/?][^\s'\"]+")
_SHORT = 64


def shareable(text: str, secrets: Secrets) -> str:
    if len(text) < _SHORT or secrets.may_occur_in([text.encode(errors="replace")]):
        text = secrets.mask(text)
    for pattern in _LOOKALIKES if _HINT.search(text) else ():
        text = pattern.sub(_masked, text)
    return text


def _masked(found: re.Match[str]) -> str:
    quote = found[2][0] if found[2][0] in "'\"" else ""
    return f"{found[1]}{quote}{MASK}{quote}"


def without_url_paths(text: str) -> str:
    """A webhook's path is its password, and nothing tells a webhook from any other URL."""
    return _URL.sub(r"\1/…", text)
