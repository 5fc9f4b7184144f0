-- Names the tables for DuckDB. Start it in the folder of the export.
SET TimeZone = 'UTC';

CREATE MACRO platio(name) AS TABLE
SELECT * FROM read_parquet(name || '/*/*/*.parquet', union_by_name = true,
                           hive_partitioning = true, hive_types = {host: VARCHAR, date: DATE});

CREATE VIEW requests AS SELECT * FROM platio('requests');
CREATE VIEW code AS SELECT * FROM platio('code');
CREATE VIEW lines AS SELECT * FROM platio('lines');
CREATE VIEW devices AS SELECT * FROM platio('devices');
CREATE VIEW periods AS SELECT * FROM platio('periods');
CREATE VIEW quality AS SELECT * FROM platio('quality');

-- Each host and interval stores the stacks that it used. Once each, they multiply no rows in a join.
CREATE VIEW stacks AS SELECT DISTINCT stack_id, frames, stack FROM platio('stacks');
CREATE VIEW frames AS
SELECT DISTINCT stack_id, depth, function, module, source, line, inlined, language
FROM platio('frames');
