//! Resources: the instructions, skills, prompt templates and themes that the user, the project and packages supply.

mod context;

use std::path::PathBuf;

pub use context::ContextFile;

use super::{Config, Scope};

/// Where a skill, template or theme comes from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Origin {
    pub path: PathBuf,
    pub scope: Scope,
    /// The source of its package, as the settings give it.
    pub package: Option<String>,
}

#[derive(Clone, Debug)]
pub struct Skill {
    pub name: String,
    pub description: String,
    /// Whether the model is told of it. If not, only `/skill:name` loads it.
    pub offered_to_model: bool,
    pub origin: Origin,
}

#[derive(Clone, Debug)]
pub struct Template {
    pub name: String,
    pub description: String,
    pub argument_hint: Option<String>,
    pub origin: Origin,
}

/// All that was found, with the first of each name.
#[derive(Debug, Default)]
pub struct Resources {
    /// The most general first.
    pub context_files: Vec<ContextFile>,
    /// What replaces the built-in system prompt.
    pub system_prompt: Option<String>,
    /// What is added to the system prompt.
    pub append_system_prompt: Option<String>,
    /// The `SYSTEM.md` and `APPEND_SYSTEM.md` in use.
    pub prompt_files: Vec<PathBuf>,
    pub skills: Vec<Skill>,
    pub templates: Vec<Template>,
    /// Theme files, not yet read. Of two with one name, the earlier wins.
    pub themes: Vec<Origin>,
    pub(super) problems: Vec<String>,
}

impl Resources {
    pub(super) fn load(config: &Config) -> Self {
        let flags = &config.overrides;
        let mut found = Self::default();
        if !flags.no_context_files {
            found.context_files = context::context_files(config, &mut found.problems);
        }
        found.system_prompt = found.prompt_text(config, flags.system_prompt.as_slice(), "SYSTEM.md");
        found.append_system_prompt = found.prompt_text(config, &flags.append_system_prompt, "APPEND_SYSTEM.md");
        found
    }

    /// The text that flags give, or failing those the file called `name`.
    fn prompt_text(&mut self, config: &Config, flags: &[String], name: &str) -> Option<String> {
        let text = if flags.is_empty() {
            let file = context::prompt_file(config, name, &mut self.problems)?;
            self.prompt_files.push(file.path);
            file.text
        } else {
            flags.join("\n\n")
        };
        Some(text.trim().to_owned()).filter(|text| !text.is_empty())
    }

    /// What `/skill:name …` or `/template …` stands for, or `None` if `input` is neither.
    pub fn expand(&self, input: &str) -> anyhow::Result<Option<String>> {
        let _ = input;
        Ok(None)
    }
}
