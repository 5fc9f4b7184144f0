/* The data that the C files of src/ui/html put into the page. */

/** Stored by column. An unknown value is null. */
export type Table<Row> = { [Name in keyof Row]: Row[Name][] } & {
  length: number;
  remarks: string[];
};

/** A view, in the words of a text report. */
export interface Listing {
  length: number;
  columns: { name: string; numeric: boolean; help: string | null; texts: (string | null)[] }[];
  remarks: string[];
}

export interface Stack {
  /** Rows of `frames`, innermost first. */
  frames: number[];
  /** The one to blame; the library through which it acted; and, if it is a wrapper, its caller. */
  site?: number;
  via?: number;
  caller?: number;
  cut: string | null;
}

export interface Track {
  name: string;
  unit: string;
  host: string | null;
  values: (number | null)[];
}

export type Buckets = Table<{ low: number; high: number; label: string }>;

/** Window -1 is the whole run. A joined row stands for those that did not fit. */
export interface Windowed {
  window: number;
  joined: number;
  weight: number;
}

export interface PageData {
  version: string;
  filter: string | null;
  from_ns: number;
  to_ns: number;
  headlines: Table<{ text: string }>;
  analysis: string | null;
  /** Readings of the wall clock, each good until the next. ISO 8601, and the ns that it lacks. */
  clock: Table<{ time_ns: number; wall_time: string; more_ns: number }>;
  advice: Listing;
  /** `finding` is a row of `advice`. */
  incidents: Table<{
    finding: number;
    from_ns: number;
    to_ns: number;
    device: string | null;
    host: string | null;
  }>;
  devices: Listing;
  pcie: Listing;
  memory: Listing;
  dpdk: Listing;
  quality: Listing;

  /** 0 if `requests` holds every request; there are then no `cells`. */
  slice_ns: number;
  /** Set if only a sample of the quick requests have stacks. */
  stack_caveat: string | null;
  cells?: Table<{ time_ns: number; kind: number; count: number; bytes: number; latency_ns: number }>;
  /** `latency` and `size` are rows of those tables; a latency of -1 is not known. */
  kinds: Table<{
    disk: number;
    op: string;
    latency: number;
    size: number;
    count: number;
    slowest: number;
    sampled: number;
    failed: number;
    /** Whether totals across devices take it in. */
    counted: number;
  }>;
  latency: Buckets;
  size: Buckets;
  disks: Table<{ name: string; host: string | null; remote: number }>;
  /** Those with a `why` are the slowest, and the others the sample. */
  requests: Table<{
    time_ns: number;
    kind: number;
    bytes: number;
    throttle_ns: number;
    queue_ns: number | null;
    device_ns: number | null;
    latency_ns: number | null;
    status: string;
    why: string | null;
    first_part: number;
  }>;
  /** What else is listed about each of `requests`. */
  request_facts: Listing;
  /** The shares of a request that pass the page's filter, by size. Its `largest` may not pass. */
  parts: Table<{
    origin: number;
    bytes: number;
    latency_ns: number;
    offset: number | null;
    largest: number;
  }>;
  /** A null origin stands for those that did not fit. */
  costs: Table<{
    disk: number;
    op: string;
    counted: number;
    origin: number | null;
    count: number;
    shared: number;
    bytes: number;
    latency_ns: number;
  }>;

  interval_ns: number;
  tracks: Track[];
  thread_count: number;
  thread_interval_ns: number;
  threads: Table<{ tid: number | null; process: string | null; thread: string | null }> & {
    host?: string[];
  };
  thread_states: Table<{
    thread: number;
    time_ns: number;
    running_ns: number;
    runnable_ns: number;
    iowait_ns: number;
    sleep_ns: number;
  }>;
  marks: Table<{ time_ns: number; kind: string | null; text: string | null }>;

  window_ns: number;
  waits: Table<Windowed & { role: string | null; stack: number | null }>;
  samples: Table<Windowed & { event: string | null; role: string | null; stack: number | null }>;
  batches: Table<
    Windowed & { host: string | null; port: number; queue: number; tid: number; batch: number }
  >;

  origins: Table<{
    pid: number | null;
    tid: number | null;
    process: string | null;
    thread: string | null;
    title: string | null;
    /** The title if that says more than `process`, or else the same. */
    role: string | null;
    cause: string;
    basis: string;
    file: string | null;
    directory: string | null;
    stack_note: string | null;
    stack: number | null;
    kernel_stack: number | null;
  }>;
  stacks: Stack[];
  frames: Table<{
    name: string;
    /** If `name` was shortened. */
    long_name: string | null;
    module: string | null;
    source: string | null;
    line: number | null;
    inlined: number;
    language: string | null;
    /** Whether an interpreter or virtual machine runs it, and whether it is a part of one. */
    managed: number;
    engine: number;
  }>;
  lines: Table<{ source: string; line: number; text: string | null }>;
}
