"""HDInsightHive's properties."""

from typing import Any

from sqlpipe.adf.exports import Export
from sqlpipe.adf.translate.properties import Properties, service_name, service_of, unwrap, with_secrets, without
from sqlpipe.spec.errors import Unsupported


def activity(own: Properties, outer: Properties, export: Export) -> dict[str, Any]:
    cluster = service_name(service_of(unwrap(outer.take("linkedServiceName"))))
    found = export.find("linkedservice", str(cluster))
    clusters_own = Properties(found and found.properties.get("typeProperties"), "the cluster").take("linkedServiceName")
    choices = (own.take("scriptLinkedService"), *(own.take("storageLinkedServices") or ()), unwrap(clusters_own))
    if not (storage := next(filter(None, map(service_of, choices)), cluster)):
        raise Unsupported("the activity names no linked service")
    own.take("getDebugInfo")
    tree = {"connection": cluster, "storage": storage} | own.renamed(script="scriptPath", query="query script")
    given = {key: with_secrets(own.take(key)) for key in ("defines", "variables", "arguments")}
    return without(tree | given)
