-- What changed between two days?
-- It takes the last two dates up to today: put others into `days`. Only hosts that have both take
-- part. Each host's sums are for an hour of the time that it recorded, so a day may be partial. Rows
-- match by function, as lines move between releases.
WITH days AS (
    SELECT min(date) AS earlier, max(date) AS later
    FROM (SELECT DISTINCT date FROM lines WHERE CAST(date AS DATE) <= current_date
          ORDER BY date DESC LIMIT 2) AS last_two
),
recorded AS (
    SELECT host, date, date = later AS is_later, sum(recorded_ns / 3600e9) AS hours
    FROM periods CROSS JOIN days
    WHERE (date = earlier OR date = later) AND recorded_ns > 0
    GROUP BY host, date, later
),
hosts AS (
    SELECT host FROM recorded GROUP BY host HAVING count(*) = 2
),
rates AS (
    SELECT process, op, is_later, estimated,
           coalesce(function, '[' || coalesce(stack_note, 'unknown') || ']') AS function,
           requests / hours AS requests, latency_ns / 1e9 / hours AS seconds
    FROM lines JOIN recorded USING (host, date) JOIN hosts USING (host)
),
sums AS (
    SELECT process, function, op,
           sum(CASE WHEN is_later THEN 0 ELSE requests END) AS requests_before,
           sum(CASE WHEN is_later THEN requests ELSE 0 END) AS requests_after,
           sum(CASE WHEN is_later THEN 0 ELSE seconds END) AS seconds_before,
           sum(CASE WHEN is_later THEN seconds ELSE 0 END) AS seconds_after,
           bool_or(estimated) AS estimated
    FROM rates
    GROUP BY process, function, op
)
SELECT process, function, op, seconds_after - seconds_before AS more_seconds_an_hour,
       seconds_before, seconds_after, requests_before, requests_after, estimated
FROM sums
ORDER BY abs(seconds_after - seconds_before) DESC NULLS LAST
LIMIT 20;
