-- What changed between two days?
-- It takes the last two dates: put others into `days`. Only hosts that have both take part. Sums are
-- not scaled, so compare whole days. Rows match by function, as lines move between releases.
WITH days AS (
    SELECT min(date) AS earlier, max(date) AS later
    FROM (SELECT DISTINCT date FROM lines ORDER BY date DESC LIMIT 2) AS last_two
),
chosen AS (
    SELECT host, process, op, requests, latency_ns, estimated, date = later AS is_later,
           coalesce(function, '[' || coalesce(stack_note, 'unknown') || ']') AS function
    FROM lines CROSS JOIN days
    WHERE date = earlier OR date = later
),
hosts AS (
    SELECT host FROM chosen GROUP BY host HAVING count(DISTINCT is_later) = 2
),
sums AS (
    SELECT process, function, op,
           sum(CASE WHEN is_later THEN 0 ELSE requests END) AS requests_before,
           sum(CASE WHEN is_later THEN requests ELSE 0 END) AS requests_after,
           sum(CASE WHEN is_later THEN 0 ELSE latency_ns END) / 1e9 AS seconds_before,
           sum(CASE WHEN is_later THEN latency_ns ELSE 0 END) / 1e9 AS seconds_after,
           bool_or(estimated) AS estimated
    FROM chosen JOIN hosts USING (host)
    GROUP BY process, function, op
)
SELECT process, function, op, seconds_after - seconds_before AS seconds_more,
       seconds_before, seconds_after, requests_before, requests_after, estimated
FROM sums
ORDER BY abs(seconds_after - seconds_before) DESC NULLS LAST
LIMIT 20;
