//! The header's list of what was loaded.

use std::path::Path;

use crate::config::Scope;
use crate::config::paths::abbreviate;
use crate::config::resources::Origin;
use crate::render::{Role, Theme, wrap};
use crate::term::Line;
use crate::ui::Context;

/// Names under one heading before the rest are only counted.
const SHORT_LIST: usize = 24;

/// A heading for each kind of thing that was loaded, with short names, or when `expanded` with paths by origin.
pub fn summary(cx: &Context, theme: &Theme, width: usize, expanded: bool) -> Vec<Line> {
    let (resources, cwd) = (cx.config.resources(), cx.config.cwd());
    let shown = |path: &Path| path.strip_prefix(&cwd).map_or_else(|_| abbreviate(path), |p| p.display().to_string());
    let context = resources.prompt_files.iter().chain(resources.context_files.iter().map(|file| &file.path));
    let named = |name: String, origin: &Origin| (name, Some(origin.clone()));
    let sections: [(&str, Vec<_>); 6] = [
        (
            "Model scope:",
            cx.agent.registry().scope().iter().map(|it| (it.model.id.clone() + &it.suffix(), None)).collect(),
        ),
        ("[Context]", context.map(|path| (if expanded { abbreviate(path) } else { shown(path) }, None)).collect()),
        ("[Skills]", resources.skills.iter().map(|skill| named(skill.name.clone(), &skill.origin)).collect()),
        ("[Prompts]", resources.templates.iter().map(|one| named(format!("/{}", one.name), &one.origin)).collect()),
        ("[Extensions]", resources.extensions.iter().map(|origin| named(origin.name(), origin)).collect()),
        ("[Themes]", resources.themes.iter().map(|origin| named(origin.name(), origin)).collect()),
    ];
    let (muted, dim) = (theme.fg(Role::Muted), theme.fg(Role::Dim));
    let mut lines = Vec::new();
    for (heading, items) in sections.into_iter().filter(|(_, items)| !items.is_empty()) {
        let heading = Line::styled(heading, theme.fg(Role::MdHeading));
        if !expanded {
            let names: Vec<&str> = items.iter().take(SHORT_LIST).map(|(name, _)| name.as_str()).collect();
            let rest = items.len() - names.len();
            let rest = if rest > 0 { format!(" and {rest} more") } else { String::new() };
            lines.push(heading.with(" ", muted).with(&names.join(", "), muted).with(&rest, dim));
            continue;
        }
        lines.push(heading);
        let mut group = None;
        for (name, origin) in items {
            let Some(origin) = origin else {
                lines.push(Line::styled(&format!("  {name}"), muted));
                continue;
            };
            let owner = owner(&origin);
            if group.replace(owner.clone()).is_none_or(|previous| previous != owner) {
                lines.push(Line::styled(&format!("  {owner}"), theme.fg(Role::Accent)));
            }
            lines.push(Line::styled(&format!("    {name}  "), muted).with(&abbreviate(&origin.path), dim));
        }
    }
    lines.iter().flat_map(|line| wrap(line, width)).collect()
}

/// Who supplies a resource.
pub(super) fn owner(origin: &Origin) -> String {
    let scope = match origin.scope {
        Scope::User => "user",
        Scope::Project => "project",
        Scope::Flag => "path",
    };
    origin.package.as_ref().map_or(scope.into(), |package| format!("{package} ({scope})"))
}
