-- Which hosts' disks are outliers?
-- A disk is held against the fleet's median disk for requests of the same operation and size, so
-- one that only gets larger requests does not stand out. Time in the queue is left out. NVMe disks,
-- loop devices and remote mounts are each held against their like. SATA SSDs and hard disks look
-- alike by name: if you have both, tell them apart in `family`.
WITH by_kind AS (
    SELECT host, device, op, floor(log2(bytes + 1)) AS size_class,
           CASE WHEN device LIKE '/%' THEN 'remote' WHEN device LIKE 'nvme%' THEN 'nvme'
                WHEN device LIKE 'loop%' THEN 'loop' ELSE 'other' END AS family,
           count(*) AS requests,
           sum(CAST(latency_ns - coalesce(queue_ns, 0) AS DOUBLE)) AS device_ns
    FROM requests
    WHERE counted AND latency_ns IS NOT NULL
    GROUP BY 1, 2, 3, 4, 5
),
usual AS (
    SELECT family, op, size_class, median(device_ns / requests) AS mean_ns
    FROM by_kind
    GROUP BY family, op, size_class
    HAVING count(*) >= 3
),
disks AS (
    SELECT host, device, sum(requests) AS requests, sum(device_ns) AS device_ns,
           sum(requests * mean_ns) AS usual_ns
    FROM by_kind JOIN usual USING (family, op, size_class)
    GROUP BY host, device
)
SELECT host, device, requests,
       round(device_ns / requests / 1e3, 1) AS mean_us,
       round(usual_ns / requests / 1e3, 1) AS usual_us,
       round(device_ns / nullif(usual_ns, 0), 1) AS times_slower
FROM disks
WHERE requests >= 100 AND device_ns >= 2 * usual_ns
ORDER BY times_slower DESC NULLS LAST;
