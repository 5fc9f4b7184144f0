"""Every module here is read, and each of its functions under @scenario or @remote_scenario is one:

    @scenario(SERIAL, "sqlite3")
    def sqlite_commits(stage: Stage) -> None:
        stage.plant("sync-per-write", "sqlite3", ["db*"])
        stage.launch(*timed("sqlite3", stage.disk / "db", ... if stage.good else ...))

Write them from what users meet, never from the rules. Those of a module whose name begins with
`held_out` were written after the rules, and are scored apart.
"""
