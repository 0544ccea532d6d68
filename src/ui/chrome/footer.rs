//! The two rows under the editor. On a narrow screen the least useful fields go first, and no figure is cut.

use crate::agent::Agent;
use crate::config::paths;
use crate::render::units::count;
use crate::render::{Role, Theme, truncate};
use crate::session::ThinkingLevel;
use crate::term::{Canvas, Line, text};

pub const HEIGHT: usize = 2;
const WARNING_PERCENT: f64 = 70.0;
const ERROR_PERCENT: f64 = 90.0;
/// The least space between the left fields and the right.
const GAP: usize = 2;

/// In the order in which fields are given up.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    Auto,
    HitRate,
    CacheWrite,
    CacheRead,
    Output,
    Input,
    Thinking,
    Cost,
    Queue,
    Context,
    Model,
}

struct Field {
    kind: Kind,
    text: String,
    role: Role,
}

pub fn draw(canvas: &mut Canvas, agent: &Agent, branch: Option<&str>, theme: &Theme) {
    let place = place(&paths::abbreviate(&agent.config().cwd()), branch, agent.session().name(), canvas.width());
    let last = canvas.height().saturating_sub(1);
    if last > 0 {
        canvas.line(0, 0, &truncate(Line::styled(&place, theme.fg(Role::Dim)), canvas.width()));
    }
    draw_fields(&mut canvas.rows(last, 1), fields(agent), theme);
}

/// A path that is too long loses its start, which says least.
fn place(directory: &str, branch: Option<&str>, name: Option<&str>, width: usize) -> String {
    let after = branch.map(|branch| format!(" ({branch})")).unwrap_or_default()
        + &name.map(|name| format!(" • {name}")).unwrap_or_default();
    let shorter =
        directory.match_indices('/').filter(|(at, _)| *at > 1).map(|(at, _)| format!("…{}{after}", &directory[at..]));
    let mut places = std::iter::once(format!("{directory}{after}")).chain(shorter).peekable();
    while places
        .next_if(|place| text::width(place) > width && place[..place.len() - after.len()].matches('/').count() > 1)
        .is_some()
    {}
    places.next().unwrap_or_default()
}

fn fields(agent: &Agent) -> Vec<Field> {
    let (session, model) = (agent.session(), agent.model());
    let totals = session.totals();
    let mut fields = Vec::new();
    let mut add = |kind, role, text| fields.push(Field { kind, text, role });
    let counts = [(Kind::Input, "↑", totals.input), (Kind::Output, "↓", totals.output)];
    let cached = [(Kind::CacheRead, "R", totals.cache_read), (Kind::CacheWrite, "W", totals.cache_write)];
    for (kind, sign, tokens) in counts.into_iter().chain(cached).filter(|(.., tokens)| *tokens > 0) {
        add(kind, Role::Dim, format!("{sign}{}", count(tokens)));
    }
    if let Some(latest) = session.latest_usage().filter(|_| totals.cache_read > 0) {
        let prompt =
            [latest.input, latest.cache_read, latest.cache_write].map(|tokens| tokens as f64).iter().sum::<f64>();
        add(Kind::HitRate, Role::Dim, format!("CH{:.1}%", 100.0 * latest.cache_read as f64 / prompt.max(1.0)));
    }
    if totals.cost.total > 0.0 {
        add(Kind::Cost, Role::Dim, format!("${:.3}", totals.cost.total));
    }
    if let Some(window) = model.as_ref().map(|model| model.context_window).filter(|window| *window > 0) {
        let percent = session.context_tokens().map(|tokens| 100.0 * tokens as f64 / window as f64);
        let role = match percent {
            Some(percent) if percent > ERROR_PERCENT => Role::Error,
            Some(percent) if percent > WARNING_PERCENT => Role::Warning,
            _ => Role::Dim,
        };
        add(
            Kind::Context,
            role,
            format!("{}/{}", percent.map_or("?".into(), |percent| format!("{percent:.1}%")), count(window)),
        );
        if agent.config().settings().compaction_enabled {
            add(Kind::Auto, Role::Dim, "(auto)".into());
        }
    }
    if let queued @ 1.. = agent.queued().len() {
        add(Kind::Queue, Role::Accent, format!("{queued} queued"));
    }
    add(Kind::Model, Role::Dim, model.as_ref().map_or("no model".into(), |model| model.id.clone()));
    match agent.thinking_level() {
        _ if !model.is_some_and(|model| model.reasoning) => {}
        ThinkingLevel::Off => add(Kind::Thinking, Role::Dim, "• thinking off".into()),
        level => add(Kind::Thinking, Role::Dim, format!("• {level}")),
    }
    fields
}

fn draw_fields(canvas: &mut Canvas, mut fields: Vec<Field>, theme: &Theme) {
    let width = |fields: &[Field]| fields.iter().map(|field| text::width(&field.text) + 1).sum::<usize>() + GAP - 2;
    while let Some(least) = fields.iter().map(|field| field.kind).min().filter(|least| *least < Kind::Context) {
        if width(&fields) <= canvas.width() {
            break;
        }
        fields.retain(|field| field.kind != least);
    }
    let (mut left, mut right) = (Line::new(), Line::new());
    for field in fields {
        let side = if matches!(field.kind, Kind::Model | Kind::Thinking) { &mut right } else { &mut left };
        side.push(if side.is_empty() { "" } else { " " }, theme.fg(Role::Dim));
        side.push(&field.text, theme.fg(field.role));
    }
    let room = canvas.width().saturating_sub(canvas.line(0, 0, &left) + GAP);
    let right = truncate(right, room);
    canvas.line(canvas.width().saturating_sub(right.width()), 0, &right);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_path_loses_its_start() {
        let at = |width| place("~/work/client/project", Some("fix/a"), Some("name"), width);
        assert_eq!(at(80), "~/work/client/project (fix/a) • name");
        assert_eq!(at(32), "…/client/project (fix/a) • name");
        assert_eq!(at(5), "…/project (fix/a) • name");
    }
}
