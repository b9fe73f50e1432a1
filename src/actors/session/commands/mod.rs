//! Slash commands. One table gives their names, who may use them, `/help` and the platforms' menus.

mod conversation;
mod extension;
#[cfg(test)]
mod fuzz;
mod personal;
mod settings;

use actix::prelude::*;
use futures_util::future::LocalBoxFuture;
use unicode_normalization::UnicodeNormalization;

use super::{SessionActor, queue::Cancelled, turn::Turn};
use crate::{
    agent::Requester,
    message::{Kind, Message, Outcome, Role, text::as_command},
    store::{Accepted, Outgoing, StoreError},
    words::{Phrase, phrase},
};

pub struct Command {
    /// The name in `/help`, then any others that it answers to.
    names: &'static [&'static str],
    help: Phrase,
    least: Role,
    run: fn(&mut SessionActor, Call<'_>) -> Result<Done, Refused>,
}

const fn command(
    names: &'static [&'static str],
    least: Role,
    run: fn(&mut SessionActor, Call<'_>) -> Result<Done, Refused>,
    help: Phrase,
) -> Command {
    Command { names, help, least, run }
}

#[rustfmt::skip]
const COMMANDS: &[Command] = &[
    command(&["help", "start"], Role::Guest, help,
        phrase!("list the commands", "列出命令")),
    command(&["status"], Role::Guest, conversation::status,
        phrase!("the model, the queue and the tokens used", "查看模型、队列和 token 用量")),
    command(&["new"], Role::Guest, conversation::new,
        phrase!("start a new conversation, with another model if you name one", "开始新对话，可同时指定模型")),
    command(&["reset"], Role::Guest, conversation::reset,
        phrase!("start a new conversation", "开始新对话")),
    command(&["stop"], Role::Guest, conversation::stop,
        phrase!("stop the reply and drop the waiting messages", "停止回复，并丢弃排队的消息")),
    command(&["steer"], Role::Guest, conversation::steer,
        phrase!("add something to the request that is being worked on", "给正在处理的请求补充内容")),
    command(&["compact"], Role::Guest, conversation::compact,
        phrase!("summarise the conversation to make room", "总结对话，腾出上下文空间")),
    command(&["context"], Role::Guest, conversation::context,
        phrase!("what the model is sent, and how big it is", "查看发给模型的内容及其大小")),
    command(&["export"], Role::Guest, conversation::export,
        phrase!("show this chat's transcript", "查看本聊天的记录")),
    command(&["model"], Role::Guest, settings::model,
        phrase!("show or change this chat's model", "查看或更换本聊天的模型")),
    command(&["models"], Role::Member, settings::models,
        phrase!("list the models", "列出模型")),
    command(&["thinking", "think"], Role::Guest, settings::thinking,
        phrase!("show or change how hard the model thinks", "查看或调整模型的思考强度")),
    command(&["queue"], Role::Guest, settings::queue,
        phrase!("show or change what happens to messages sent during a reply", "查看或更改回复期间新消息的处理方式")),
    command(&["language", "lang"], Role::Guest, settings::language,
        phrase!("show or change the language of my notices", "查看或更改提示语言")),
    command(&["tools"], Role::Guest, personal::tools,
        phrase!("list the tools that work for you here", "列出你在这里可用的工具")),
    command(&["skill"], Role::Guest, personal::skill,
        phrase!("list the skills, or use one", "列出或使用技能")),
    command(&["memory"], Role::Guest, personal::memory,
        phrase!("see or erase what is kept about you", "查看或删除关于你的记忆")),
    command(&["usage"], Role::Guest, personal::usage,
        phrase!("tokens and cost", "查看 token 用量和费用")),
    command(&["approve"], Role::Owner, personal::approve,
        phrase!("decide on a shell command", "审批 shell 命令")),
    command(&["whoami"], Role::Guest, personal::whoami,
        phrase!("your id, role and session", "查看你的 ID、角色和会话")),
];

/// Chinese for the keywords that commands take, and other names for the languages.
#[rustfmt::skip]
const SYNONYMS: &[(&str, &[&str])] = &[
    ("once", &["允许", "允许一次", "同意", "批准"]), ("always", &["始终", "始终允许", "总是"]), ("deny", &["拒绝"]),
    ("zh", &["中文", "简体中文", "汉语", "chinese", "zh-cn"]), ("en", &["英文", "英语", "english"]),
    ("auto", &["自动"]), ("default", &["默认"]),
    ("off", &["关", "关闭"]), ("minimal", &["最低"]), ("low", &["低"]), ("medium", &["中"]), ("high", &["高"]),
    ("enqueue", &["排队"]), ("discard", &["丢弃"]), ("interrupt", &["打断"]),
    ("followup", &["逐条回复", "逐条"]), ("steer", &["并入当前请求", "并入"]), ("collect", &["合并回复", "合并"]),
    ("notes", &["笔记"]), ("said", &["说过的话", "说过"]),
    ("search", &["搜索"]), ("forget", &["忘记", "删除"]), ("all", &["全部"]),
];

const NOT_ALLOWED: Phrase = phrase!("You may not use this command.", "你无权使用这个命令。");

/// A command in the course of being carried out.
struct Call<'a> {
    from: &'a Accepted,
    by: Requester,
    argument: &'a str,
    effects: &'a mut Cancelled,
}

enum Done {
    Say(Phrase),
    /// An answer from the store, the disk or an extension. Later messages wait for it, so it must be quick.
    Look(LocalBoxFuture<'static, Result<Phrase, Refused>>),
    /// The command is work for the model, and takes its place in the queue.
    Queue(Turn),
}

/// Why not, for the chat.
struct Refused(Phrase);

impl From<Phrase> for Refused {
    fn from(why: Phrase) -> Self {
        Self(why)
    }
}

fn unavailable(_: StoreError) -> Refused {
    phrase!("The store is not available. Please try again later.", "存储暂不可用，请稍后再试。").into()
}

fn look(answer: impl Future<Output = Result<Phrase, Refused>> + 'static) -> Result<Done, Refused> {
    Ok(Done::Look(Box::pin(answer)))
}

fn bullets(rows: impl IntoIterator<Item = Phrase>) -> Phrase {
    let rows = rows.into_iter().map(|row| Phrase::verbatim("\n- ") + row);
    rows.reduce(|list, row| list + row).unwrap_or(phrase!(" none", "无"))
}

/// Each command that anyone may use, with its description.
pub fn menu() -> Vec<(&'static str, Phrase)> {
    COMMANDS
        .iter()
        .filter(|command| command.least == Role::Guest)
        .map(|command| (command.names[0], command.help.clone()))
        .collect()
}

/// Whether it is a built-in command and nothing more.
pub fn is_bare(message: &Message) -> bool {
    typed_name(message).is_some_and(|name| is_built_in_command(&name)) && first_word(&message.content).1.is_empty()
}

pub fn is_built_in_command(name: &str) -> bool {
    built_in(name).is_some()
}

fn built_in(name: &str) -> Option<&'static Command> {
    COMMANDS.iter().find(|command| command.names.contains(&name))
}

fn typed_name(message: &Message) -> Option<String> {
    let is_typed = message.kind == Kind::Text && message.is_addressed() && message.task.is_none();
    as_command(first_word(&message.content).0).filter(|_| is_typed).map(keyword)
}

/// A word or a number as the commands know it, whatever its case, its width or its language.
fn keyword(typed: &str) -> String {
    let word = typed.nfkc().collect::<String>().to_lowercase();
    SYNONYMS.iter().find(|(_, others)| others.contains(&word.as_str())).map_or(word, |&(known, _)| known.into())
}

fn first_word(text: &str) -> (&str, &str) {
    text.trim().split_once(char::is_whitespace).map_or((text.trim(), ""), |(word, rest)| (word, rest.trim()))
}

fn help(session: &mut SessionActor, call: Call<'_>) -> Result<Done, Refused> {
    let own = COMMANDS.iter().filter(|it| it.least <= call.from.role).map(|it| (it.names[0], it.help.clone()));
    let added = session.place.services.extensions.commands(&session.place.to.channel);
    let added = added.filter(|(name, it, _)| it.least() <= call.by.role && !is_built_in_command(name));
    let all = own.chain(added.map(|(name, it, _)| (name.as_str(), Phrase::verbatim(&it.help))));
    let list = bullets(all.map(|(name, help)| phrase!("/{name}: {help}", "/{name}：{help}", name, help)));
    Ok(Done::Say(phrase!(
        "Write to me and I will answer. These are my commands:\n{list}",
        "直接给我发消息，我就会回复。可用的命令：\n{list}",
        list
    )))
}

impl SessionActor {
    /// Anything else that starts with a slash, such as a path, is for the model.
    pub(super) fn command_in(&self, message: &Message) -> Option<&'static Command> {
        let name = typed_name(message)?;
        built_in(&name).or_else(|| self.added_command(&name))
    }

    pub(super) fn run_command(&mut self, command: &Command, turn: Turn, ctx: &mut Context<Self>) {
        self.tell_refused(ctx);
        let (mut effects, before, from) = (Cancelled::default(), self.overrides.clone(), turn.first());
        let call = Call {
            from,
            by: turn.requester(&self.place, self.language()),
            argument: first_word(&from.message.content).1,
            effects: &mut effects,
        };
        let done = if from.role >= command.least { (command.run)(self, call) } else { Err(NOT_ALLOWED.into()) };
        effects.settlement.overrides = (self.overrides != before).then(|| self.overrides.clone());
        match done {
            Ok(Done::Say(text)) => self.conclude(turn, Ok(text), effects, ctx),
            Err(refused) => self.conclude(turn, Err(refused), effects, ctx),
            Ok(Done::Look(answer)) => {
                self.is_looking = true;
                ctx.spawn(answer.into_actor(self).map(|answer, this, ctx| {
                    this.is_looking = false;
                    this.conclude(turn, answer, effects, ctx);
                    this.advance(ctx);
                }));
            }
            Ok(Done::Queue(mut work)) => {
                work.is_promised = turn.is_promised;
                self.gatherer.push_whole(work, std::time::Instant::now());
            }
        }
    }

    fn conclude(
        &mut self,
        command: Turn,
        answer: Result<Phrase, Refused>,
        mut effects: Cancelled,
        ctx: &mut Context<Self>,
    ) {
        let (outcome, text) =
            answer.map_or_else(|Refused(why)| (Outcome::Refused, why), |text| (Outcome::Answered, text));
        effects.settlement.outgoing = Some(Outgoing::notice(text.text(self.language()).into(), command.message_ids()));
        effects.settlement.outcomes.extend(command.settle(outcome, None));
        self.commit_cancelled(effects, "it was stopped by a command", ctx);
    }
}
