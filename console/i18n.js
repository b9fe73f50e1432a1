// A phrase is written in English where it is used, and the type checker insists on its entry in `zh.js`.

/** @typedef {keyof typeof import("./zh.js").phrases} Phrase */

export const isChinese = (localStorage.getItem("language") ?? navigator.language).startsWith("zh");
/** Dates and numbers follow the browser's region, where it has the same language. */
export const locale =
  navigator.languages.find((tag) => tag.startsWith(isChinese ? "zh" : "en")) ?? (isChinese ? "zh-CN" : "en");

const chinese = isChinese ? await import("./zh.js") : undefined;

/** @param {Phrase} phrase @param {...(string | number)} values For `{0}`, `{1}` and so on. */
export function t(phrase, ...values) {
  return (chinese?.phrases[phrase] ?? phrase).replace(/\{(\d)\}/g, (_, place) => String(values[place]));
}

/** A word of the gateway's own, such as an outcome or a role. @param {string} word */
export function term(word) {
  return chinese?.terms.get(word) ?? word;
}

/** How to set up a type of channel, where the schema's English has a translation. @param {string} type */
export function guideTo(type) {
  return chinese?.guides.get(type);
}
