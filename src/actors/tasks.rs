//! The built-in channel in which background tasks run. Its "platform" is the session that asked: whatever a task's
//! session sends arrives there as a message. A scheduled job's answer goes straight to its chat.

use async_trait::async_trait;

use crate::{
    channels::{Adapter, Capabilities, Fault, FaultKind, Post, Streaming},
    message::{self, Destination, Message, TASKS, Task, text::excerpt},
    store::{Batch, Outgoing, Store, StoreError},
};

const MAX_REPORT_CHARS: usize = 16_000;

pub struct Tasks(pub Store);

#[async_trait(?Send)]
impl Adapter for Tasks {
    fn capabilities(&self) -> Capabilities {
        Capabilities::of_program(Streaming::Whole, None)
    }

    async fn send(&self, to: &Destination, post: &Post) -> Result<String, Fault> {
        let unavailable = |error: StoreError| FaultKind::Transient.because(error.to_string());
        let record = self
            .0
            .find_message(TASKS.into(), to.chat_id.clone(), post.reply_to.first().cloned().unwrap_or_default())
            .await
            .map_err(unavailable)?;
        let gone = || FaultKind::Permanent.because("the task is no longer known");
        let (task, role) = record.and_then(|record| record.message.zip(record.role)).ok_or_else(gone)?;
        if task.content.is_empty() {
            return Err(FaultKind::Permanent.because("the task has been erased"));
        }
        if matches!(task.task, Some(Task::Job { .. })) {
            let answer = Outgoing::notice(post.text.as_str().into(), Vec::new());
            return self
                .0
                .enqueue(task.origin().destination(), answer)
                .await
                .map(|()| post.key.clone())
                .map_err(unavailable);
        }
        let (asked, report) = (excerpt(&task.content, 200), excerpt(post.text.as_str(), MAX_REPORT_CHARS));
        let report = Message {
            id: format!("task-{}", task.id),
            content: format!(
                "[Your background task \"{asked}\" has ended. Tell me what matters in its report:]\n{report}"
            ),
            task: Some(Task::Report),
            timestamp: message::now(),
            ..task.origin().clone()
        };
        self.0.accept(Batch::of(report, role)).await.map_err(unavailable)?;
        Ok(post.key.clone())
    }
}
