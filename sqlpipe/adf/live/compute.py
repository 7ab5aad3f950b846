"""Linked services that run code."""

from typing import Any

from sqlpipe.adf.live.service import Service
from sqlpipe.adf.translate.properties import without
from sqlpipe.spec.errors import SqlpipeError, Unsupported


def function(service: Service) -> dict[str, Any]:
    service.only(authentication="Anonymous")
    service.need_credential(key := service.take("functionKey"))
    auth = {"header": "x-functions-key", "key": key} if key else {}
    return {"type": "rest", "url": service.take("functionAppUrl"), "auth": auth}


def databricks(service: Service) -> dict[str, Any]:
    """Where the factory signs in as its managed identity, this machine does as the Azure CLI has."""
    service.take("credential", "workspaceResourceId", "newClusterEnableElasticDisk", "clusterOption")
    found = service.renamed(host="domain", token="accessToken", cluster_id="existingClusterId")
    if str(service.take("authentication")).upper() == "MSI":
        found["auth_type"] = "azure-cli"
    elif "token" not in found:
        service.need_credential(None)
        raise SqlpipeError(f"{service.where} has no accessToken")
    cluster = _new_cluster(service)
    return {"type": "databricks", **found, "new_cluster": {} if "cluster_id" in found else cluster}


def _new_cluster(service: Service) -> dict[str, Any]:
    cluster = service.renamed(
        spark_version="newClusterVersion",
        instance_pool_id="instancePoolId",
        spark_conf="newClusterSparkConf",
        spark_env_vars="newClusterSparkEnvVars",
        policy_id="policyId",
        data_security_mode="dataSecurityMode",
    )
    nodes = service.renamed(
        node_type_id="newClusterNodeType",
        driver_node_type_id="newClusterDriverNodeType",
        custom_tags="newClusterCustomTags",
    )
    cluster |= {} if "instance_pool_id" in cluster else nodes
    if logs := service.take("newClusterLogDestination"):
        cluster["cluster_log_conf"] = _stored(logs)
    cluster["init_scripts"] = [_stored(each) for each in service.take("newClusterInitScripts") or ()]
    if (workers := service.take("newClusterNumOfWorker")) not in (None, ""):
        counts = str(workers).split(":")
        if len(counts) > 2 or not all(count.strip().isdecimal() for count in counts):
            raise Unsupported(f"'newClusterNumOfWorker' in {service.where} must be a number, or two such as 1:10")
        least, *most = map(int, counts)
        cluster |= {"autoscale": {"min_workers": least, "max_workers": most[0]}} if most else {"num_workers": least}
    return without(cluster)


def _stored(path: str) -> dict[str, Any]:
    scheme, has_scheme, rest = path.partition(":")
    if not has_scheme or scheme == "workspace":
        path = rest or path
        scheme = "volumes" if path.startswith("/Volumes/") else "workspace"
    return {scheme: {"destination": path}}
