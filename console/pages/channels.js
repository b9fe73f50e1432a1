/** @import { Channel, Schema, View } from "../types.js" */
import { guideTo, t } from "../i18n.js";
import { call } from "../rpc.js";
import { carefully, dialog } from "../ui/dialog.js";
import { fill, h, prose } from "../ui/dom.js";
import { count, time } from "../ui/format.js";
import { live } from "../ui/live.js";
import { act, badge, button, card, empty, field, notice, page, select, table, toast } from "../ui/parts.js";
import { resolve, setting } from "../ui/schema-form.js";

/** @type {Record<string, string>} */
const HINTS = { allow_from: t("The ids of the people who are let in. Anyone else is offered pairing.") };
/** Optional in the schema, and still what most people need. */
const USUAL = ["app_token", "allow_from"];

/** Each type's settings, and then those that all types share. @param {Record<string, Schema>} definitions */
function typesIn(definitions) {
  const { anyOf = [], properties: { type: _, ...shared } = {} } = definitions.Channel ?? {};
  const own = anyOf.map((one) => resolve(one, definitions));
  return new Map(
    own.map(({ name = "", description, properties, required = [] }) => [
      name.toLowerCase(),
      { description, required, properties: { ...properties, ...shared } },
    ]),
  );
}

/** @param {Channel} [channel] Left out, a new one is added. */
async function edit(channel) {
  const [{ definitions }, { channels = {} }] = await Promise.all([call("config.schema"), call("config.get")]);
  const [types, written] = [typesIn(definitions), (channel && channels?.[channel.name]) ?? {}];
  // The schema has one entry for all extensions' channels, whose types are their names.
  const ofExtension = types.get("ofextension");
  types.delete("ofextension");
  if (channel && ofExtension && !types.has(channel.type)) types.set(channel.type, { ...ofExtension, required: [] });
  const type = select(
    [...types.keys()].map((type) => [type, type]),
    { value: channel?.type ?? "telegram", onchange: show },
  );
  const name = h("input", { pattern: "[A-Za-z0-9_\\-]+", spellcheck: false });
  const body = h("div.stack");
  /** @type {ReturnType<typeof setting>[]} */
  let settings = [];

  function show() {
    const { description, required = [], properties = {} } = types.get(type.value) ?? {};
    /** @type {[string, Schema][]} */
    const all = Object.entries(properties);
    settings = all.map(([key, schema]) =>
      setting(key, resolve(schema, definitions), written[key], required.includes(key)),
    );
    const mentioned = Object.keys(properties).filter((key) => description?.includes(`\`${key}\``));
    const rank = (/** @type {string} */ key) => [...required, ...mentioned, ...USUAL].indexOf(key);
    const fields = (/** @type {typeof settings} */ some) =>
      some.map(({ key, control }) =>
        field(h("span.mono", key), control, HINTS[key] ?? all.find(([name]) => name === key)?.[1].description),
      );
    const guide = guideTo(type.value) ?? description;
    name.placeholder = type.value;
    fill(body, [
      !channel && guide && notice("", guide),
      fields(settings.filter(({ key }) => rank(key) >= 0).sort((a, b) => rank(a.key) - rank(b.key))),
      h(
        "details",
        h("summary", t("More settings")),
        h("div.stack", fields(settings.filter(({ key }) => rank(key) < 0))),
      ),
    ]);
  }

  async function run() {
    const chosen = channel?.name ?? (name.value || type.value);
    if (!channel && Object.hasOwn(channels ?? {}, chosen)) throw new Error(t("A channel has this name already."));
    const changed = settings
      .map(({ key, change }) => /** @type {const} */ ([key, change()]))
      .filter(([, value]) => value !== undefined);
    const changes = channel
      ? changed.map(([key, value]) => [`channels.${chosen}.${key}`, value])
      : [[`channels.${chosen}`, { type: type.value, ...Object.fromEntries(changed) }]];
    await call("config.patch", { changes: Object.fromEntries(changes) });
    toast(channel ? t("Saved.") : t("Added. Write to your bot, and then let yourself in under Access."));
  }

  show();
  const identity = !channel && h("div.grid.pair", field(t("Platform"), type), field(t("Name"), name));
  dialog(channel ? t("Edit {0}", channel.name) : t("Add a channel"), [identity, body], { label: t("Save"), run });
}

async function loadReach() {
  const { url, tailscale, channels } = await call("gateway.status");
  const webhooks = Object.entries(channels).flatMap(([name, { webhookUrl }]) =>
    webhookUrl ? { name, webhookUrl } : [],
  );
  return { url, tailscale, webhooks };
}

/** Where webhooks and canvas links lead. @param {Awaited<ReturnType<typeof loadReach>>} status */
function reach({ url, tailscale, webhooks }) {
  const offers = { serve: t("Everything, for the tailnet"), funnel: t("Webhooks and canvases, for the internet") };
  const restart = () => call("tailscale.restart").then(() => toast(t("It is connecting again.")));
  const tunnel = tailscale
    ? [
        h(
          "div.row",
          h("strong", "Tailscale"),
          badge(tailscale.state),
          offers[tailscale.mode],
          button(t("Restart"), restart),
        ),
        tailscale.url !== url && tailscale.url && h("p.mono.url", tailscale.url),
        tailscale.error && notice("bad", prose(tailscale.error)),
      ]
    : h("p.muted", prose(t("For webhooks and canvas links. Set it by `gateway.public_url` or `gateway.tailscale`.")));
  const routes = webhooks.map(({ name, webhookUrl }) => h("div", h("strong", name), h("p.mono.url", webhookUrl)));
  return card(t("Address"), null, h("div.stack.padded", h("p.mono.url", url), tunnel, routes));
}

/** @param {View} view */
export default function channels({ signal, item }) {
  const add = () => button(t("Add a channel"), () => edit(), "primary");
  const trouble = (/** @type {Channel} */ { health: { state, lastError, lastErrorAt } }) =>
    lastError
      ? h(state === "connected" ? "small" : "small.bad", time(lastErrorAt), " ", prose(lastError))
      : h("span.muted", "–");
  const actions = (/** @type {Channel} */ channel) => [
    button(t("Edit"), () => edit(channel)),
    button(t("Restart"), () =>
      call("channels.restart", { channel: channel.name }).then(() => toast(t("It is connecting again."))),
    ),
    carefully(
      t("Remove"),
      t("{0} is disconnected, and its settings are deleted. Its transcripts are kept.", channel.name),
      () => call("config.unset", { key: `channels.${channel.name}` }),
    ),
  ];
  const rows = (/** @type {Channel[]} */ channels) =>
    table(
      channels,
      ({ name }) => name,
      [
        [t("Channel"), ({ name, type }) => [h("strong", name), name !== type && h("small", ` ${type}`)]],
        [t("State"), ({ health }) => badge(health.state)],
        [t("Last error"), trouble, "wide"],
        [t("Unsent"), ({ health }) => count(health.undelivered), "number"],
        ["", actions, "actions"],
      ],
      empty(t("No channel yet"), t("Connect a chat app, and people can talk to your agent there."), add()),
    );
  if (item === "new") {
    history.replaceState(null, "", "#/channels");
    act(() => edit());
  }
  return page(
    t("Channels"),
    add(),
    card(
      "",
      null,
      live(signal, () => call("channels.list"), rows, 1000),
    ),
    live(signal, loadReach, reach, 1000),
  );
}
