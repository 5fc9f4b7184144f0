-- Which pod delays which?
-- A second is busy for a disk if its load is over twice the lower quartile of that day. What a pod's
-- requests then take beyond their mean in calm seconds is its delay. That is shared among those whose
-- load rose, by how much it did. This shows who was there: it is no proof, and misses a steady hog.
WITH activity AS (
    -- What is in no pod goes by its container or process. A request weighs as much as 64 KiB.
    SELECT concat_ws('/', host, device, CAST(date AS STRING)) AS disk, host,
           date_trunc('second', wall_time) AS moment,
           coalesce(namespace || '/' || pod, pod, container, process, 'unknown') AS who, op,
           count(*) AS requests, sum(latency_ns) AS latency_ns, sum(bytes + 65536) AS amount
    FROM requests
    WHERE counted AND latency_ns IS NOT NULL
    GROUP BY 1, 2, 3, 4, 5
),
loads AS (
    SELECT disk, moment, sum(amount) AS amount FROM activity GROUP BY disk, moment
),
quartiles AS (
    SELECT disk, percentile_cont(0.25) WITHIN GROUP (ORDER BY amount) AS usual
    FROM loads GROUP BY disk
),
moments AS (
    SELECT disk, moment, amount > 2 * usual AS busy,
           count(CASE WHEN amount <= 2 * usual THEN 1 END) OVER (PARTITION BY disk) AS calm_seconds
    FROM loads JOIN quartiles USING (disk)
),
calm AS (
    SELECT disk, who, op, sum(latency_ns) / sum(requests) AS mean_ns,
           sum(amount) / max(calm_seconds) AS mean_amount
    FROM activity JOIN moments USING (disk, moment)
    WHERE NOT busy
    GROUP BY disk, who, op
),
excess AS (
    SELECT disk, host, moment, who,
           sum(latency_ns - requests * mean_ns) AS delay_ns,
           greatest(sum(amount - coalesce(mean_amount, 0)), 0) AS rise
    FROM activity JOIN moments USING (disk, moment) LEFT JOIN calm USING (disk, who, op)
    WHERE busy
    GROUP BY disk, host, moment, who
),
shares AS (
    SELECT disk, moment, who, rise / sum(rise) OVER (PARTITION BY disk, moment) AS part
    FROM excess
    WHERE rise > 0
)
SELECT shares.who AS culprit, excess.who AS victim,
       sum(delay_ns * part) / 1e9 AS delay_seconds,
       count(*) AS busy_seconds,
       count(DISTINCT host) AS hosts
FROM excess JOIN shares USING (disk, moment)
WHERE shares.who <> excess.who
GROUP BY shares.who, excess.who
HAVING sum(delay_ns * part) > 0
ORDER BY delay_seconds DESC
LIMIT 20;
