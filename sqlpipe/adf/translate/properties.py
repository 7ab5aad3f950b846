"""An object's JSON, read a key at a time, so that whatever is left unread can be refused by name."""

import re
from collections.abc import Mapping
from typing import Any

from sqlpipe.adf.exports.arm import Secret, Unset
from sqlpipe.spec.errors import Unsupported, unsupported
from sqlpipe.spec.secrets import SECRET_NAME

_CREDENTIAL = re.compile(
    r"""(?:[?&](?:sig|code|key)=|hooks\.slack\.com/services/|webhook\.office\.com/|bearer """
    r"""|(?:secret|password|pwd|accountkey|token|api[-_]?key)(?:=|["']?\s*[=:]\s*["']))"""
    r"""((?=[\w~.+/%=-]*\d)[\w~.+/%=-]{8,})""",
    re.IGNORECASE,
)
# These tune speed, cost or monitoring, and never change a result.
_TUNING = """type name description annotations folder userproperties connectvia externalreferences lastpublishtime
    maxconcurrentconnections disablemetricscollection querytimeout isolationlevel partitionoption partitionoptions
    partitionsettings writebatchsize writebatchtimeout sqlwriterusetablelock allowpolybase polybasesettings
    allowcopycommand copycommandsettings enablestaging stagingsettings parallelcopies dataintegrationunits
    clouddatamovementunits validatedataconsistency sourceretrycount sourceretrywait sinkretrycount sinkretrywait
    blocksizeinmb compressionlevel usetempdb interimschemaname scriptblockexecutiontimeout httprequesttimeout
    requesttimeout requestinterval enablevertiparquet usebinarytransfer disablechunking usetempfilerename
    operationtimeout writemethod commandtimeout exportsettings importsettings elapsedtimemetric"""
TUNING = frozenset(_TUNING.split())


def unwrap(tree: Any) -> Any:
    """The tree with each {type: Expression} and the like replaced by its text, and its credentials marked."""
    if isinstance(tree, list):
        return [unwrap(item) for item in tree]
    if isinstance(tree, str):
        return Secret(tree) if _CREDENTIAL.search(tree) else tree
    if not isinstance(tree, dict):
        return tree
    kind = str(tree.get("type")).lower()
    if kind == "expression" and "value" in tree:
        return unwrap(tree["value"])
    if kind == "securestring" and "value" in tree:
        return secret(unwrap(tree["value"]))
    if kind == "azurekeyvaultsecret":
        named = [reference(tree.get("store"))[0], tree.get("secretName"), *filter(None, [tree.get("secretVersion")])]
        return f"@keyVaultSecret({', '.join(literal_or_expression(unwrap(each)) for each in named)})"
    return {key: unwrap(value) for key, value in tree.items()}


def credentials(text: Secret) -> list[str]:
    """The parts of the text that are secret."""
    return _CREDENTIAL.findall(text) or [str(text)]


def secret(value: Any) -> Any:
    return Secret(value) if isinstance(value, str) and value and "@{" not in value and value[0] != "@" else value


def with_secrets(named: Any) -> Any:
    """Headers or parameters, with the values marked whose names say that they are secret."""
    if not isinstance(named, dict):
        return named
    # A SecretName only says where the secret is.
    secrets = [name for name in named if SECRET_NAME.search(name) and not name.lower().endswith("name")]
    return named | {name: secret(named[name]) for name in secrets}


def literal_or_expression(value: Any) -> str:
    """The value as an operand inside an expression."""
    text = str(value)
    if text.startswith("@") and not text.startswith(("@@", "@{")):
        return text[1:]
    return text[2:-1] if re.fullmatch(r"@\{[^{}]*\}", text) else "'" + text.replace("'", "''") + "'"


def is_blank(value: Any) -> bool:
    return value is None or (isinstance(value, str | list | dict) and not value)


class Properties:
    """Keys ignore case, as they do in ADF."""

    def __init__(self, tree: Any, where: str) -> None:
        if isinstance(tree, Unset):
            raise Unsupported(f"{where} is the template parameter '{tree}', which has no value")
        if not isinstance(tree, Mapping | None):
            raise Unsupported(f"{where} is not a JSON object")
        self.where = where
        self._left = {key.lower(): (key, value) for key, value in (tree or {}).items()}
        self._inner: list[Properties] = []
        self.type = str(self._left.get("type", ("", ""))[1] or "")

    def take(self, *keys: str, default: Any = None) -> Any:
        """The first of these that is there, even if it is empty."""
        found = [self._left.pop(key.lower())[1] for key in keys if key.lower() in self._left]
        return next(
            (value for value in found if not is_blank(value)),
            next((value for value in found if value is not None), default),
        )

    def inner(self, *keys: str) -> "Properties":
        self._inner.append(inner := Properties(self.take(*keys), f"'{keys[0]}'"))
        return inner

    def renamed(self, **keys: str) -> dict[str, Any]:
        """Native keys, each from the first of the ADF keys that stand with it. Blank ones are left out."""
        return {native: value for native, names in keys.items() if not is_blank(value := self.take(*names.split()))}

    def only(self, **values: Any) -> None:
        """Refuses these keys if they have any other value."""
        for key, value in values.items():
            if str(found := self.take(key, default=value)).lower() != str(value).lower():
                raise unsupported(f"'{key}: {found}' in {self.where}")

    def rest(self) -> dict[str, Any]:
        left, self._left = dict(self._left.values()), {}
        return left

    def finish(self) -> None:
        for lower, (key, value) in self._left.items():
            if lower not in TUNING and not is_blank(value) and value is not False:
                raise unsupported(f"'{key}' in {self.where}")
        for inner in self._inner:
            inner.finish()


def reference(tree: Any) -> tuple[Any, dict[str, Any]]:
    """The name in a reference, in any of its spellings, and its parameters."""
    if not isinstance(tree, dict):
        return tree, {}
    parameters = tree.get("parameters")
    return tree.get("referenceName") or tree.get("name"), parameters if isinstance(parameters, dict) else {}


def service_of(tree: Any) -> Any:
    """A reference to a linked service: its name, or {linked_service, with} if it is given parameters."""
    name, given = reference(tree)
    return {"linked_service": name, "with": with_secrets(given)} if name and given else name


def service_name(connection: Any) -> Any:
    return connection["linked_service"] if isinstance(connection, dict) else connection


def without(tree: dict[str, Any], **defaults: Any) -> dict[str, Any]:
    """The tree less what is blank or a default."""
    return {
        key: value
        for key, value in tree.items()
        if not is_blank(value) and (key not in defaults or defaults[key] != value)
    }
