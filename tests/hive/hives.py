"""Runs a script with the native activity, on DuckDB or on Spark, over a folder whose sub-folders are containers."""

from conftest import Shop

DATA = "wasb://data@account.blob.core.windows.net"


class Hive(Shop):
    def __init__(self, folder, spark=None):
        super().__init__(folder)
        self.engine = {"connection": "cluster"} if spark else {}
        self.profile(lake={"type": "files", "path": "lake"}, **{"cluster": spark.profile} if spark else {})

    def script(self, text, ok=True, retries=0, **keys):
        """Gives the step."""
        self.write("lake/data/job.hql", text)
        settings = {"storage": "lake", "script": "data/job.hql", **self.engine, **keys}
        return self.run([{"name": "job", "hive": settings, "retries": retries, "retry_interval": 0}], ok=ok).steps[0]

    def files(self, folder):
        root = self.folder / "lake/data" / folder
        found = (file.relative_to(root) for file in sorted(root.rglob("*")) if file.is_file())
        return [file for file in found if not any(step[0] in "._" for step in file.parts)]

    def lines(self, folder):
        texts = ((self.folder / "lake/data" / folder / file).read_text() for file in self.files(folder))
        return "".join(texts).replace("\x02", "^B").replace("\x03", "^C").split("\n")[:-1]

    def partitions(self, folder):
        inner = {str(file.parent) for file in self.files(folder)}
        return {each: sorted(self.lines(f"{folder}/{each}")) for each in inner}
