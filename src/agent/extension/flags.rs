//! Flags that pith does not know. They are judged once the extensions have said which they take.

use anyhow::{Result, anyhow};
use serde_json::Value;

use super::Extensions;
use super::offer::Item;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct GivenFlag {
    /// Without its dashes.
    pub name: String,
    pub value: Option<String>,
    /// Whether the value is only the next argument, which may yet turn out to be a message.
    pub is_guess: bool,
}

pub(super) fn json(flags: &[GivenFlag]) -> Value {
    flags.iter().map(|flag| (&flag.name, flag.value.clone().map_or(Value::Bool(true), Value::from))).collect()
}

impl GivenFlag {
    pub fn unknown(&self) -> String {
        format!("unknown option --{}; `pith --help` lists the options", self.name)
    }
}

impl Extensions {
    pub fn set_flags(&self, flags: Vec<GivenFlag>) {
        self.flags.replace(flags);
    }

    fn declared(&self, name: &str) -> Option<Item> {
        self.running.borrow().iter().find_map(|it| it.offer().flags.iter().find(|flag| flag.name == name).cloned())
    }

    /// Returns whether all is well with them.
    pub(super) fn accept_flags(&self) -> bool {
        let fault = self.flags.borrow().iter().find_map(|flag| match self.declared(&flag.name) {
            None => Some(flag.unknown()),
            Some(known) => {
                (known.takes_value && flag.value.is_none()).then(|| format!("--{}: it needs a value", flag.name))
            }
        });
        fault.map(|fault| self.flag_fault.set(fault)).is_none()
    }

    /// Fails if a flag has turned out to be wrong.
    pub fn check_flags(&self) -> Result<()> {
        self.flag_fault.get().map_or(Ok(()), |fault| Err(anyhow!("{fault}")))
    }

    /// Waits for the extensions, and fails on a flag that none takes. Gives the messages that were taken for values.
    pub async fn judge_flags(&self) -> Result<Vec<String>> {
        self.started().await?;
        let is_switch = |name: &str| self.declared(name).is_some_and(|known| !known.takes_value);
        let mut flags = self.flags.borrow_mut();
        Ok(flags
            .iter_mut()
            .filter(|flag| flag.is_guess && is_switch(&flag.name))
            .filter_map(|it| it.value.take())
            .collect())
    }
}
