//! `read_skill`: a skill's instructions, or another file in its folder.

use super::{Outcome, Scope, files};

pub async fn read(scope: Scope<'_>, name: &str, file: Option<String>) -> Outcome {
    let briefing = scope.runtime.briefing(&scope.by.agent).await;
    let skill =
        briefing.skills.iter().find(|skill| skill.is_named(name)).ok_or("There is no skill of that name.")?.clone();
    match file.filter(|file| !file.is_empty()) {
        // People keep a skill's credentials in files such as `.env`.
        Some(file) if file.split('/').any(|part| part.starts_with('.') && !matches!(part, "." | ".agents")) => {
            Err("Hidden files cannot be read.".into())
        }
        Some(file) => files::with(scope, move |workspace| skill.read(workspace.root(), &file)).await,
        None if skill.is_for_model => Ok(skill.body),
        None => Err("Only a person can start this skill.".into()),
    }
}
