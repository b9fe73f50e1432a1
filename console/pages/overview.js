/** @import { Channel, Interval, Lane, Status, View } from "../types.js" */
import { t } from "../i18n.js";
import { call } from "../rpc.js";
import { chart } from "../ui/chart.js";
import { h, prose } from "../ui/dom.js";
import { compact, count, duration, minute, sum, time } from "../ui/format.js";
import { live } from "../ui/live.js";
import {
  address,
  badge,
  button,
  card,
  empty,
  linkButton,
  notice,
  page,
  sessionLink,
  stat,
  table,
  tabs,
} from "../ui/parts.js";
import { costChart, daily } from "./usage.js";

/** The lanes that are listed. A gateway can have thousands. */
const MOST_LANES = 8;
const RANGES = [
  { name: "1h", label: t("1 hour"), stepSeconds: 60, count: 60 },
  { name: "6h", label: t("6 hours"), stepSeconds: 360, count: 60 },
  { name: "24h", label: t("24 hours"), stepSeconds: 1800, count: 48 },
];

/** What wants the operator's attention. @param {Promise<Status>} newest */
async function loadAlerts(newest) {
  const [status, pairing, approvals, outbox] = await Promise.all([
    newest,
    call("pairing.list", { paired: false }),
    call("approvals.list"),
    call("outbox.list"),
  ]);
  const { storeFault, config, model, keys, channels, extensions, tailscale } = status;
  const down = Object.entries(channels).flatMap(([name, { state }]) =>
    state === "stopped" || state === "retrying" ? name : [],
  );
  const failed = outbox.filter(({ state }) => state === "failed" || state === "expired").length;
  return {
    storeFault,
    config,
    model,
    down: tailscale?.error ? [...down, "Tailscale"] : down,
    broken: Object.keys(extensions).filter((name) => extensions[name]?.state === "retrying"),
    keys: keys.length,
    requests: pairing.requests.length,
    commands: approvals.open.length,
    failed,
  };
}

/** @param {Awaited<ReturnType<typeof loadAlerts>>} alerts */
function alerts({ storeFault, config, model, down, broken, keys, requests, commands, failed }) {
  const to = (/** @type {string} */ href) => h("a", { href }, t("View"));
  return [
    storeFault && notice("bad", [t("The database cannot be written: {0}", storeFault)]),
    config?.error &&
      notice("bad", [t("The configuration file is not in force: {0}", config.error)], to(address("config"))),
    config?.needsRestart.length ? notice("warn", t("Some settings wait for a restart."), to(address("config"))) : null,
    model === "echo" &&
      notice(
        "busy",
        t("No model is set up, so the gateway only echoes. Run `clawpost init`, or add a provider."),
        to(address("config")),
      ),
    down.length > 0 && notice("bad", t("Not connected: {0}", down.join(", ")), to(address("channels"))),
    broken.length > 0 && notice("bad", t("Not running: {0}", broken.join(", ")), to(address("agents", "extensions"))),
    keys > 0 && notice("warn", t("API keys in trouble: {0}", keys), to(address("agents"))),
    requests > 0 && notice("warn", t("People asking to be let in: {0}", requests), to(address("access"))),
    commands > 0 && notice("warn", t("Commands waiting for approval: {0}", commands), to(address("access"))),
    failed > 0 && notice("bad", t("Replies that could not be sent: {0}", failed), to(address("messages", "outbox"))),
  ];
}

/** @param {Channel[]} channels */
const health = (channels) =>
  table(
    channels,
    ({ name }) => name,
    [
      [
        t("Channel"),
        ({ name, health }) => [
          h("a", { href: address("channels") }, name),
          health.state !== "connected" && h("small.block", prose(health.lastError ?? "")),
        ],
        "wide",
      ],
      [t("State"), ({ health }) => badge(health.state)],
      [t("Unsent"), ({ health }) => count(health.undelivered), "number"],
    ],
    empty(
      t("No channel yet"),
      t("Connect a chat app, and people can talk to your agent there."),
      linkButton(t("Add a channel"), address("channels", "new")),
    ),
  );

/** @param {Promise<Status>} status */
async function loadLanes(status) {
  const [{ load }, running, waiting] = await Promise.all([status, call("runs.list"), call("queue.list")]);
  const bySession = (/** @type {Lane} */ a, /** @type {Lane} */ b) => a.session.localeCompare(b.session);
  return {
    load,
    total: running.length + waiting.length,
    shown: [...running.sort(bySession), ...waiting].slice(0, MOST_LANES),
  };
}

/** @param {Awaited<ReturnType<typeof loadLanes>>} lanes */
function lanes({ load, total, shown }) {
  const STATES = { held: "running", inLine: "waiting", parked: "awaiting_approval" };
  const pause = load?.isPaused
    ? button(t("Resume"), () => call("queue.resume"), "primary")
    : button(t("Pause"), () => call("queue.pause"));
  const turns = (/** @type {Lane} */ { turns, slot }) =>
    h(
      "span.pips",
      { title: turns, role: "img", ariaLabel: turns },
      Array.from({ length: Math.min(turns, 8) }, (_, n) => h(n || slot !== "held" ? "i" : "i.busy")),
    );
  const list = table(
    shown,
    ({ session }) => session,
    [
      [t("Session"), ({ session }) => sessionLink(session), "wide"],
      [t("Turns"), turns],
      [t("State"), ({ slot }) => badge(STATES[slot])],
      [
        "",
        ({ session, slot }) =>
          slot !== "inLine" && !session.startsWith("api:") && button(t("Stop"), () => call("runs.cancel", { session })),
        "actions",
      ],
    ],
    empty(
      t("Nothing is running"),
      t("Each conversation shows here while it is being answered."),
      linkButton(t("Open the chat"), address("chat")),
    ),
  );
  return card(
    t("Lanes"),
    [load?.isPaused && badge("paused"), pause],
    list,
    total > shown.length && h("p.more", t("and {0} more", count(total - shown.length))),
  );
}

/** @param {Pick<Status, "load">} status @param {Interval[]} series */
function figures({ load }, series) {
  const total = (/** @type {"messages" | "failed" | "refused"} */ name) =>
    sum(series.map((interval) => interval[name]));
  const last = series.findLast(({ medianMs }) => medianMs !== null);
  return [
    stat(
      t("Messages"),
      count(total("messages")),
      t("{0} failed, {1} refused", count(total("failed")), count(total("refused"))),
    ),
    stat(t("Time to answer"), last ? duration(last.medianMs ?? 0) : "–", last && t("median at {0}", minute(last.at))),
    stat(t("Running"), count(load?.runningTurns ?? 0), t("of {0} at once", load?.maxConcurrent ?? 0)),
    stat(t("Waiting"), count(load?.waitingTurns ?? 0), t("active sessions: {0}", count(load?.activeSessions ?? 0))),
  ];
}

/** @param {Interval[]} series */
function charts(series) {
  const [labels, ifEmpty] = [series.map(({ at }) => minute(at)), t("No messages in this time")];
  const [traffic, latency] = [t("Traffic"), t("Time to answer")];
  const counts = [
    {
      name: t("Accepted"),
      tone: "busy",
      values: series.map(({ messages, failed, refused }) => messages - failed - refused),
    },
    { name: t("Refused"), tone: "warn", values: series.map(({ refused }) => refused) },
    { name: t("Failed"), tone: "bad", values: series.map(({ failed }) => failed) },
  ];
  const times = [
    { name: t("Median"), tone: "busy", values: series.map(({ medianMs }) => medianMs) },
    { name: "p95", tone: "second", values: series.map(({ p95Ms }) => p95Ms) },
  ];
  return [
    card(traffic, null, chart({ title: traffic, kind: "bars", labels, series: counts, format: compact, ifEmpty })),
    card(latency, null, chart({ title: latency, kind: "lines", labels, series: times, format: duration, ifEmpty })),
  ];
}

/** @param {View} view */
export default function overview({ signal, query }) {
  const range = RANGES.find(({ name }) => name === query.get("range")) ?? RANGES[0];
  /** @type {Interval[]} */
  let series = [];
  /** The lanes ask for it, first and most often, and the other parts share their answer. @type {Promise<Status>} */
  let status;
  const askForLanes = () => {
    status = call("gateway.status");
    return loadLanes(status);
  };
  const running = live(signal, askForLanes, lanes, 500);
  const loadFigures = async () => ({ load: (await status).load, series });
  const stats = live(signal, loadFigures, (data) => figures(data, data.series), 1000);
  const loadSeries = async () => {
    series = await call("messages.series", { stepSeconds: range?.stepSeconds, count: range?.count });
    stats.refresh();
    return series;
  };
  const about = async () => {
    const { version, model, startedAt } = await status;
    return { version, model, startedAt };
  };
  stats.className = "grid stats";
  const history = live(signal, loadSeries, charts, 5000);
  history.className = "contents";
  return page(
    t("Overview"),
    tabs(RANGES.map(({ name, label }) => [label, address("overview", "", { range: name }), name === range?.name])),
    Object.assign(
      live(signal, () => loadAlerts(status), alerts, 3000),
      { className: "grid alerts" },
    ),
    stats,
    h(
      "div.grid.charts",
      history,
      live(signal, () => daily(14), costChart, 30_000),
    ),
    h(
      "div.grid.halves",
      live(
        signal,
        () => call("channels.list"),
        (channels) => card(t("Channels"), null, health(channels)),
        2000,
      ),
      running,
    ),
    live(signal, about, ({ version, model, startedAt }) =>
      h("small", `Clawpost ${version} · ${model} · ${t("running since")} `, time(startedAt)),
    ),
  );
}
