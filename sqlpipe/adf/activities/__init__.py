"""The activities of `compat: adf`: the native ones, with ADF's further keys, meaning and outputs."""

from sqlpipe.runner import activities
from sqlpipe.spec.registry import Registry

ACTIVITIES: Registry[type[activities.Action]] = Registry(
    "activity",
    "sqlpipe.activities",
    {
        **activities.ACTIVITIES.built_in,
        **activities.homes(
            __name__,
            control="for_each until filter set append fail pipeline inactive external",
            data="lookup sql",
            files="get_metadata wait_for delete",
            copy="copy",
            web="web webhook",
        ),
    },
    activities.ACTIVITIES.refused,
)
