"""The activities of `compat: adf`: the native ones, with ADF's further keys, meaning and outputs."""

from sqlpipe.runner import activities
from sqlpipe.spec.registry import Registry

NATIVE_ACTIVITIES: Registry[type[activities.Action]] = Registry(
    "activity",
    "sqlpipe.activities",
    {
        **activities.ACTIVITIES.built_in,
        "dataflow": "sqlpipe.adf.dataflow.activity:Dataflow",
        "hive": "sqlpipe.adf.hive.activity:Hive",
    },
    activities.ACTIVITIES.refused,
)
"""The runner's own, and those whose languages come with ADF."""

ACTIVITIES: Registry[type[activities.Action]] = Registry(
    "activity",
    "sqlpipe.activities",
    {
        **activities.ACTIVITIES.built_in,
        **activities.homes(
            __name__,
            control="for_each until filter set append fail pipeline inactive",
            external="external",
            data="lookup sql",
            files="get_metadata wait_for delete",
            copy="copy",
            dataflow="dataflow",
            hive="hive",
            web="web webhook",
        ),
    },
    activities.ACTIVITIES.refused,
)
