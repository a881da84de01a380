// Graphile Worker at its quickest: a local queue, and completions in batches. See ../driver.py.
const { setTimeout: sleep } = require("node:timers/promises");
const { Logger, run, runMigrations } = require("./.installed/programs/node_modules/graphile-worker");
const { Client } = require("./.installed/programs/node_modules/pg");

const connectionString = process.env.BENCH_URL;
const { count, pace } = JSON.parse(process.env.BENCH_OPTIONS);
const logger = new Logger(() => (level, message) => level === "error" && console.error(message));

const monotonic = () => Number(process.hrtime.bigint()) / 1e9;
const tell = (value) => console.log(`@${JSON.stringify(value)}`);

async function connected(use) {
  const client = new Client(connectionString);
  await client.connect();
  await use(client);
  await client.end();
}

const install = () => runMigrations({ connectionString, logger });

async function fill() {
  await install();
  await connected((client) =>
    client.query(
      `SELECT count(*) FROM graphile_worker.add_jobs(ARRAY(
         SELECT json_populate_record(NULL::graphile_worker.job_spec, json_build_object(
           'identifier', 'handle', 'payload', json_build_object('a', n, 'b', n)
         ))
         FROM generate_series(0, $1 - 1) AS n
       ))`,
      [count],
    ),
  );
}

const produce = () =>
  connected(async (client) => {
    const committingAt = {};
    for (let n = 0; n < count; n++) {
      await sleep(pace * 1000);
      await client.query("BEGIN");
      await client.query("SELECT graphile_worker.add_job('handle', $1)", [{ a: n, b: n }]);
      committingAt[n] = monotonic();
      await client.query("COMMIT");
    }
    tell(committingAt);
  });

function work() {
  const handledAt = {};
  let handled = 0;
  function handle({ a }) {
    if (pace) handledAt[a] = monotonic();
    if (++handled === 1) tell(monotonic());
    if (handled === count) tell(handledAt);
  }
  const worker = {
    connectionString,
    concurrentJobs: 24,
    maxPoolSize: 25,
    localQueue: { size: 5000 },
    completeJobBatchDelay: 0,
    failJobBatchDelay: 0,
  };
  return run({ logger, taskList: { handle }, preset: { worker } });
}

({ install, fill, produce, work })[process.argv[2]]();
