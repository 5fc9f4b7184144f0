-- Names the tables for Spark. The variable `fleet` is the folder of the export.
SET spark.sql.session.timeZone = UTC;
SET spark.sql.parquet.mergeSchema = true;
-- Or hosts named 01 and 1 would be one number.
SET spark.sql.sources.partitionColumnTypeInference.enabled = false;

CREATE TEMPORARY VIEW requests USING parquet OPTIONS (path '${fleet}/requests');
CREATE TEMPORARY VIEW code USING parquet OPTIONS (path '${fleet}/code');
CREATE TEMPORARY VIEW lines USING parquet OPTIONS (path '${fleet}/lines');
CREATE TEMPORARY VIEW devices USING parquet OPTIONS (path '${fleet}/devices');
CREATE TEMPORARY VIEW periods USING parquet OPTIONS (path '${fleet}/periods');
CREATE TEMPORARY VIEW quality USING parquet OPTIONS (path '${fleet}/quality');
CREATE TEMPORARY VIEW stored_stacks USING parquet OPTIONS (path '${fleet}/stacks');
CREATE TEMPORARY VIEW stored_frames USING parquet OPTIONS (path '${fleet}/frames');

-- Each host and interval stores the stacks that it used. Once each, they multiply no rows in a join.
CREATE TEMPORARY VIEW stacks AS SELECT DISTINCT stack_id, frames, stack FROM stored_stacks;
CREATE TEMPORARY VIEW frames AS
SELECT DISTINCT stack_id, depth, function, module, source, line, inlined, language
FROM stored_frames;
