"""Seeds, models and snapshots, as nodes."""

from dataclasses import replace

from sqlpipe.dbt.internals import refuse_replaced
from sqlpipe.project import configs, contracts, footprints, hooks, snapshots
from sqlpipe.project.assembly.draft import Draft, refused
from sqlpipe.project.configs import Setting
from sqlpipe.project.materializations import files_of, seed_of, usable, write_of
from sqlpipe.project.sql_files import Needs, SqlFile
from sqlpipe.project.tables import as_stored, table_of
from sqlpipe.spec.errors import Problems, Unsupported, nearest, unsupported
from sqlpipe.spec.models import ModelConfig, Node, SeedConfig, StoredConfig
from sqlpipe.spec.tables import Table


def add(draft: Draft, file: SqlFile) -> None:
    _Stored(draft, file).add()


class _Stored:
    def __init__(self, draft: Draft, file: SqlFile) -> None:
        self.draft, self.file, self.this = draft, file, Table(file.stem, draft.files.target.schema)
        self.described = draft.files.properties.described.get(file.name)
        self.needs = Needs() if file.kind == "seed" else file.needs(draft.variables, self.this)
        self.settings, self.parents = self._settings(), dict(self.needs.parents)
        self.place = self.needs.settings[-1][2] if self.needs.settings else file.place
        """That of its last `config()`."""

    def _settings(self) -> list[Setting]:
        files, file, in_yaml = self.draft.files, self.file, list[Setting]()
        if self.described:
            entry, place = self.described.entry, self.described.place
            in_yaml += configs.settings_of(entry.labels | {"tags": list(entry.tags)}, place)
            in_yaml += configs.rendered(entry.config, place / "config", self.draft.render)
        folders = {"seed": files.seed_configs, "model": files.model_configs, "snapshot": files.snapshot_configs}
        return folders[file.kind].around(file.home.name, (*file.folders, file.stem), (*in_yaml, *self.needs.settings))

    def add(self) -> None:
        """In a dbt project, one that asks for what is not supported fails alone."""
        draft, file, needs = self.draft, self.file, self.needs
        if not configs.is_enabled(self.settings, self.place):
            draft.disabled.add(file.stem)
            return
        node = replace(
            file.blank(self.this, configs.merged(self.settings)),
            datasets=tuple(needs.datasets),
            missing_vars=needs.missing_vars,
            macros=tuple(needs.macros),
        )
        found = Problems()
        with found.gather(file.place):
            shared = configs.combine(StoredConfig, self.settings, self.place, lenient=True)
            node = replace(node, tags=shared.tags, table=table_of(node, shared, file.home, draft.variables))
            if needs.error:
                raise needs.error
            kind = node.config.get("materialized", "view") if file.kind == "model" else file.kind
            refuse_replaced(str(kind), file.home.macros, self.place)
            node = {"seed": self._seed, "model": self._model, "snapshot": self._snapshot}[file.kind](node)
            node = self._with_hooks(node)
        if found and all(isinstance(problem, Unsupported) for problem in found):
            node = replace(refused(node, found[0]), materialized="view")
        else:
            draft.problems += found
        draft.add(node, self.parents)

    def _seed(self, node: Node) -> Node:
        config = configs.combine(SeedConfig, self.settings, self.file.place, lenient=self.draft.is_dbt)
        copy = seed_of(self.file.place, config, self.file.home)
        write = copy.write("replace", allow_empty=True, owns_table=True)
        return replace(node, materialized="table", write=write, copy=copy)

    def _model(self, node: Node) -> Node:
        draft, file = self.draft, self.file
        config = configs.combine(ModelConfig, usable(self.settings, file.home), self.place, lenient=draft.is_dbt)
        assert node.table is not None
        draft.notices += configs.slips(ModelConfig, self.settings)
        if contract := contracts.read(config, self.described, file.home.naming.dialect, draft.render, draft.named):
            self.parents |= dict.fromkeys(contract.parents - {file.name}, self.place)
        write = write_of(config, self.needs, self.place, is_dbt=draft.is_dbt)
        has_branches = config.materialized == "incremental" and self.needs.asks_if_incremental
        return replace(
            node,
            materialized=config.materialized,
            table=None if config.materialized == "ephemeral" else node.table,
            elsewhere=files_of(
                node.table.name if draft.is_dbt else file.name, config, draft.files.target.external_root
            ),
            write=write.model_copy(update={"contract": contract}) if write and contract else write,
            contract=contract,
            render=draft.renderer(file, node.table),
            local_render=draft.renderer(file, node.table, is_local=True) if config.engine else None,
            full_refresh=config.full_refresh,
            increment_footprint=footprints.of(node.code, file.home, draft.variables) if has_branches else None,
        )

    def _snapshot(self, node: Node) -> Node:
        draft, file = self.draft, self.file
        if draft.is_dbt and (strategy := node.config.get("strategy")) not in (None, *snapshots.STRATEGIES):
            hint = nearest(strategy, snapshots.STRATEGIES)
            raise unsupported(f"the snapshot strategy '{strategy}'", file.place, hint)
        config = configs.combine(snapshots.SnapshotConfig, self.settings, file.place, lenient=draft.is_dbt)
        assert node.table is not None
        schema, database = config.target_schema or node.table.schema, config.target_database or node.table.database
        table = as_stored(Table(node.table.name, schema, database), {}, file.home)
        write, render = config.write(), draft.renderer(file, table)
        return replace(node, materialized="snapshot", table=table, write=write, render=render, full_refresh=False)

    def _with_hooks(self, node: Node) -> Node:
        draft, file = self.draft, self.file
        if node.table is None or node.config.keys().isdisjoint(hooks.KEYS):
            return node
        written, needed = hooks.read(file, node.table, self.settings, draft.variables, draft.relations)
        self.parents |= {name: place for name, place in needed.items() if name not in (file.name, file.stem)}
        texts = draft.files.properties.texts(self.described) if self.described else {}
        said = repr([*map(node.config.get, hooks.KEYS), node.config.get("persist_docs") and texts])
        finishing = hooks.finishing(node, texts, draft.files.target.dialect)
        return replace(
            node, hooks=(*written, *finishing), hook_footprint=footprints.of(said, file.home, draft.variables)
        )
