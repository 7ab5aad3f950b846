"""A linked service's settings, with its parameters and secrets filled in."""

from collections.abc import Container, Mapping, Sequence
from typing import Any

from sqlpipe.adf.exports import Resource
from sqlpipe.adf.exports.arm import Secret, Unset
from sqlpipe.adf.expressions import is_expression
from sqlpipe.adf.scope import Factory, Setting
from sqlpipe.adf.translate.properties import Properties, credentials, is_blank, reference
from sqlpipe.connections.keywords import read_keywords
from sqlpipe.spec.errors import Place, SqlpipeError, unsupported
from sqlpipe.spec.secrets import Secrets


class Service(Properties):
    """Its `typeProperties`. A row takes those that it knows, and any other is then refused by name."""

    def __init__(self, resource: Resource, given: Mapping[str, Any], factory: Factory, secrets: Secrets) -> None:
        self.where, self._place = f"the linked service '{resource.name}'", Place(resource.file)
        self._factory, self._secrets = factory, secrets
        self.parameters: dict[str, Any] = {}
        passed = {name.lower(): value for name, value in given.items()}
        for name, declared in (resource.properties.get("parameters") or {}).items():
            default = (declared or {}).get("defaultValue")
            self.parameters[name] = passed[name.lower()] if name.lower() in passed else self._filled(default)
            if self.parameters[name] is None:
                raise SqlpipeError(f"the parameter '{name}' of {self.where} is given no value, and has no default")
        super().__init__(self._filled(resource.properties.get("typeProperties")), self.where)
        self._is_encrypted = bool(self.take("encryptedCredential"))

    def keywords(self, known: Container[str]) -> dict[str, str]:
        """Those of its connection string, in lower case and without spaces."""
        try:
            found = read_keywords(str(self.take("connectionString") or ""), known)
        except ValueError as error:
            raise SqlpipeError(f"{self.where}: {error}") from None
        for keyword, value in found.items():
            self._secrets.add_setting(keyword, value)
        return found

    def basic_login(self, keys: Mapping[str, str], tuning: Sequence[str], *others: str) -> dict[str, Any]:
        """A database's `keys`, each by ADF's names for it: in an older version's connection string, or as properties.

        `tuning` is passed over in either. `others` may stand in the string, and are given as they are.
        """
        self.sign_in("basic", default="basic")
        self.take(*tuning)
        words = self.keywords({*" ".join(keys.values()).split(), *tuning, *others})
        found = {key: words[name] for key, names in keys.items() for name in names.split() if name in words}
        found |= self.renamed(**keys)
        self.need_credential(found.get("password"))
        return found | {name: words[name] for name in others if name in words}

    def need_credential(self, credential: Any) -> None:
        """Refuses a service whose credential, here blank, is one that only the factory can read."""
        if self._is_encrypted and is_blank(credential):
            raise SqlpipeError(f"the credential of {self.where} is encrypted, and only its factory can read it")

    def sign_in(self, *known: str, default: str) -> str:
        """Its `authenticationType` in lower case, which must be one of these."""
        kind = str(self.take("authenticationType") or default)
        if kind.lower() not in known:
            raise unsupported(f"{kind} sign-in, in {self.where},")
        return kind.lower()

    def principal(self) -> dict[str, Any]:
        """A service principal's `tenant_id`, `client_id` and `client_secret`, if it names one."""
        self.only(servicePrincipalCredentialType="ServicePrincipalKey", azureCloudType="AzurePublic")
        found = self.renamed(
            tenant_id="tenant",
            client_id="servicePrincipalId",
            client_secret="servicePrincipalKey servicePrincipalCredential",
        )
        if found:
            self.need_credential(found.get("client_secret"))
        return found

    def _filled(self, tree: Any) -> Any:
        if isinstance(tree, Unset):
            hint = "Give it one in the template's parameters file, or bind the service to a connection."
            raise SqlpipeError(f"{self.where} needs the template parameter '{tree}', which has no value", hint=hint)
        if isinstance(tree, str):
            if isinstance(tree, Secret):
                self._secrets.add(credentials(tree))
            # A password may well begin with @.
            return self._evaluated(tree) if "linkedService()" in tree else tree
        if isinstance(tree, list):
            return [self._filled(item) for item in tree]
        if not isinstance(tree, dict):
            return tree
        match str(tree.get("type")).lower():
            case "expression" if "value" in tree:
                return self._evaluated(tree["value"])
            case "securestring":
                return self._secure(self._filled(tree.get("value")))
            case "azurekeyvaultsecret":
                vault, given = reference(self._filled(tree.get("store")))
                name, version = (self._filled(tree.get(key)) for key in ("secretName", "secretVersion"))
                return self._factory.secret(str(vault), str(name), version or None, given)
        return {key: self._filled(value) for key, value in tree.items()}

    def _secure(self, value: Any) -> Any:
        if isinstance(value, str) and set(value) == {"*"}:
            raise SqlpipeError(f"a credential of {self.where} was left out of the export")
        self._secrets.add(value)
        return value

    def _evaluated(self, text: Any) -> Any:
        if not (isinstance(text, str) and is_expression(text)):
            return text
        return Setting(text, self._place, self._factory).evaluate({"linked_service": self.parameters})
