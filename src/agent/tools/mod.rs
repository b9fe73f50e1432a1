//! The built-in tools, each declared once: its name, what the model is told, what `/tools` says in Chinese, its
//! typed arguments and its body.

mod browser;
mod canvas;
mod declare;
mod document;
mod exec;
pub mod files;
mod memory;
mod offer;
mod schedule;
mod search;
mod send;
mod skill;
mod tasks;
mod weather;
mod web;

use std::{
    panic::AssertUnwindSafe,
    sync::{Arc, LazyLock, OnceLock},
    time::Duration,
};

use futures_util::FutureExt;
use serde::Deserialize;

pub use self::offer::MAX_TOOLS;
use self::{
    declare::{Argument, parse, spec, tools},
    offer::native_tools,
};
use super::{
    Requester, Runtime,
    browser::{Action, Step},
    wire::ToolSpec,
};
use crate::{
    config::{Span, When},
    message::Location,
    store::{Line, ToolCall},
};

/// A tool that keeps its own time gets this long to say what it had got done.
const GRACE: Duration = Duration::from_millis(500);

/// What a tool works with.
#[derive(Clone, Copy)]
pub struct Scope<'a> {
    pub runtime: &'a Runtime,
    pub by: &'a Requester,
    pub time: Duration,
    /// One that the model is to see with the result, by its URL in the media cache.
    pub picture: &'a OnceLock<String>,
}

/// What the model is told. An error is a result like any other.
type Outcome = Result<String, String>;

tools! { scope;
    "read_file" "Read a text file in the workspace."
    "读取工作区中的文本文件。"
    (path: String = "", offset: Option<usize> = "First line, from 1", limit: Option<usize> = "Most lines") {
        files::with(scope, move |workspace| workspace.read(&path, offset, limit)).await
    }

    "write_file" "Create or replace a file in the workspace."
    "在工作区中新建或覆盖文件。"
    (path: String = "", content: String = "") {
        files::with(scope, move |workspace| workspace.write(&path, &content)).await
    }

    "edit_file" "Replace exact text in a workspace file."
    "替换工作区文件中的指定文字。"
    (path: String = "", old: String = "Must occur once, unless all is true", new: String = "", all: Option<bool> = "") {
        files::with(scope, move |workspace| workspace.edit(&path, &old, &new, all == Some(true))).await
    }

    "list_files" "List a workspace folder, or the files below it that match a glob."
    "列出工作区的文件夹，或按通配符查找文件。"
    (path: Option<String> = "", glob: Option<String> = "Such as *.md") {
        files::with(scope, move |workspace| workspace.list(path.as_deref(), glob.as_deref())).await
    }

    "search_files" "Find lines in workspace files."
    "在工作区文件中搜索内容。"
    (pattern: String = "Regular expression, ignoring case", path: Option<String> = "", glob: Option<String> = "") {
        files::with(scope, move |workspace| workspace.search(&pattern, path.as_deref(), glob.as_deref())).await
    }

    "exec" "Run a shell command in the workspace. An owner must approve it first."
    "在工作区中运行 shell 命令，须先经所有者批准。"
    (command: String = "") {
        exec::run(scope, command).await
    }

    "web_fetch" "Get the text of a public web page or document."
    "获取公开网页或文档的文字。"
    (url: String = "", offset: Option<usize> = "Where to go on in a long page") {
        web::fetch(scope, &url, offset.unwrap_or(0)).await
    }

    "web_search" "Search the web."
    "搜索网络。"
    (query: String = "") { search::run(scope, &query).await }

    "browser" "Use a real web browser, where web_fetch is not enough. Returns the page, with controls as [ref role name]."
    "用浏览器打开并操作网页。"
    (
        action: Action = "open new_tab read click hover type select press scroll wait back tab close",
        r#ref: Option<usize> = "A control or a tab", text: Option<String> = "URL, input, option, key, direction, or words to find",
        offset: Option<usize> = "", accept: Option<bool> = "Say yes to a dialog"
    ) {
        // Some models fill in every argument, and nothing has the number 0.
        let (reference, text) = (r#ref.filter(|number| *number > 0), text.unwrap_or_default());
        let step = Step { action, reference, text, offset: offset.unwrap_or(0), accepts: accept == Some(true) };
        scope.runtime.browser.act(scope.by, step, scope.time).await
    }

    "browser_screenshot" "See the browser's page, or send its picture to this chat."
    "查看浏览器页面的截图，或把它发到本聊天。"
    (send: Option<bool> = "", whole_page: Option<bool> = "") {
        browser::screenshot(scope, send == Some(true), whole_page == Some(true)).await
    }

    "weather" "Get the hourly forecast for a place."
    "查询某地的逐小时天气预报。"
    (place: String = "A town, with its country after a comma if needed, or latitude,longitude", days: Option<usize> = "1 to 7, from today; default 2") {
        weather::forecast(scope, &place, days.unwrap_or(2)).await
    }

    "memory_save" "Save a lasting fact about this person, in one sentence."
    "记下一件关于你的事。"
    (text: String = "") { memory::save(scope, &text).await }

    "memory_search" "Search your notes on this person and what they said in earlier conversations."
    "搜索关于你的笔记和你以前说过的话。"
    (query: String = "") {
        memory::search(scope, &query).await
    }

    "memory_forget" "Erase a memory that is wrong or unwanted."
    "删除有误或不需要的记忆。"
    (id: usize = "Its number") { memory::forget(scope, id).await }

    "read_skill" "Read a skill's instructions, or another file in its folder."
    "读取技能的说明或附带的文件。"
    (name: String = "", file: Option<String> = "") {
        skill::read(scope, &name, file).await
    }

    "read_document" "Read on in a long attachment, or search it."
    "继续阅读或搜索较长的附件。"
    (id: String = "", offset: Option<usize> = "", query: Option<String> = "Exact words to find") {
        document::read(scope, &id, offset.unwrap_or(0), query).await
    }

    "send_message" "Send a message now, to this chat or another. Your answer reaches this chat without it."
    "立即向本聊天或其他聊天发送消息。"
    (text: String = "", buttons: Option<Vec<String>> = "Short answers to choose from", to: Option<String> = "channel:chatId") {
        send::to(scope, to).await?.message(&text, buttons).await
    }

    "send_file" "Send a picture, sound, video or document."
    "发送图片、音频、视频或文档。"
    (
        file: String = "A workspace path, a URL or an attachment's id", name: Option<String> = "", caption: Option<String> = "",
        more: Option<Vec<String>> = "Further files", as_document: Option<bool> = "Unchanged, to be saved",
        to: Option<String> = ""
    ) {
        send::to(scope, to).await?.files(&file, name, &more.unwrap_or_default(), caption, as_document == Some(true)).await
    }

    "send_voice" "Say something in a voice message."
    "发送语音消息。"
    (text: String = "Plain words", to: Option<String> = "") {
        send::to(scope, to).await?.voice(&text).await
    }

    "send_location" "Send a place on a map."
    "发送地图位置。"
    (latitude: f64 = "", longitude: f64 = "", name: Option<String> = "", address: Option<String> = "", to: Option<String> = "") {
        send::to(scope, to).await?.location(Location { latitude, longitude, name, address }).await
    }

    "send_poll" "Start a poll."
    "发起投票。"
    (question: String = "", options: Vec<String> = "", to: Option<String> = "") {
        send::to(scope, to).await?.poll(&question, &options).await
    }

    "send_reaction" "React to the message that you are answering."
    "用表情回应消息。"
    (emoji: String = "") {
        send::to(scope, None).await?.reaction(&emoji).await
    }

    "canvas" "Show an HTML page, such as a chart, table or form, at a link. The same title again updates it live."
    "通过链接展示网页，如图表、表格或表单。"
    (
        title: String = "",
        html: Option<String> = "Inline CSS and JS only; no network or storage. A form, or clawpost.submit(data) on a click, sends you a message",
        interactive: Option<bool> = "Lets you update it when you answer a submission", close: Option<bool> = "Delete it"
    ) {
        if close == Some(true) { canvas::close(scope, &title).await } else { canvas::show(scope, &title, html, interactive).await }
    }

    "delegate" "Hand a long task to a background agent, which reports back to you later."
    "把耗时的任务交给后台处理，完成后汇报。"
    (task: String = "All that it needs to know: it cannot see this conversation") {
        tasks::delegate(scope, task).await
    }

    "schedule_add" "Schedule a reminder or a task in this chat. Give one of at, after, every and cron, and one of say and ask."
    "在本聊天中设置提醒或定时任务。"
    (
        at: Option<String> = "Local time, as 2027-03-01 18:00", after: Option<Span> = "A delay, as 20m", every: Option<Span> = "As 2h",
        cron: Option<String> = "Five fields", timezone: Option<String> = "Only if the person names one",
        say: Option<String> = "Text to send as it is", ask: Option<String> = "A task for you, with all that you will need to know"
    ) {
        schedule::add(scope, When { cron, every, at, after, timezone }, say, ask).await
    }

    "schedule_list" "List what this person has scheduled."
    "列出你的定时任务。"
    () { schedule::list(scope).await }

    "schedule_remove" "Remove a scheduled job."
    "删除定时任务。"
    (id: usize = "") { schedule::remove(scope, id).await }
}

/// Runs a call that has been allowed. Whatever goes wrong becomes its result.
pub async fn run(scope: Scope<'_>, call: &ToolCall) -> Outcome {
    let work = AssertUnwindSafe(Box::pin(dispatch(scope, call))).catch_unwind();
    let finished =
        tokio::time::timeout(scope.time + GRACE, work).await.map_err(|_| "It took too long, and was stopped.")?;
    finished.map_err(|_| "The tool crashed.")?
}

pub fn needs_order(tool: &str) -> bool {
    matches!(tool, "write_file" | "edit_file" | "canvas" | "browser" | "browser_screenshot") || sends(tool)
}

fn sends(tool: &str) -> bool {
    tool.starts_with("send_") || tool.starts_with("chat_")
}

/// Whether a step puts something into its own chat, below the text that has been written so far.
pub fn sends_here(step: &Line) -> bool {
    step.calls().iter().any(|call| match call.name.as_str() {
        "browser_screenshot" => call.input()["send"] == true,
        name => sends(name) && call.input()["to"].as_str().is_none_or(str::is_empty),
    })
}

/// The shell command that a call would run, which an owner must see first.
pub fn command_of(call: &ToolCall) -> Option<Result<String, String>> {
    #[derive(Deserialize)]
    struct Arguments {
        command: String,
    }
    (call.name == "exec").then(|| parse(&call.arguments).and_then(|Arguments { command }| exec::check(command)))
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_configuration_knows_every_tool() {
        assert_eq!(super::specs().iter().map(|tool| &tool.name).collect::<Vec<_>>(), crate::config::TOOL_NAMES);
    }
}
