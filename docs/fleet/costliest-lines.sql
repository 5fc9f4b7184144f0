-- Which line costs the most I/O time, across hosts?
-- I/O without a stack has rows too, which say why in brackets, so the shares add up to 100.
WITH named AS (
    SELECT coalesce(function, '[' || coalesce(stack_note, 'unknown') || ']') AS function,
           source, line, host, requests, bytes, estimated,
           CAST(latency_ns AS DOUBLE) AS latency_ns -- a fleet's sum can overflow 64 bits
    FROM lines
)
SELECT function, source, line,
       sum(latency_ns) / 1e9 AS io_seconds,
       round(100e0 * sum(latency_ns) / nullif(sum(sum(latency_ns)) OVER (), 0), 1) AS share_pct,
       sum(requests) AS requests,
       sum(bytes) AS bytes,
       count(DISTINCT host) AS hosts,
       bool_or(estimated) AS estimated
FROM named
GROUP BY function, source, line
ORDER BY io_seconds DESC NULLS LAST
LIMIT 20;
