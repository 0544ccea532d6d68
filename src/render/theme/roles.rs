//! Every colour role, once: its name in a theme file, and how the built-in themes paint it.

use Paint::*;

/// WCAG contrast ratios: for text, for lines and hints, and for what should hardly be noticed.
pub(super) const BODY: f32 = 4.5;
const LINE: f32 = 3.0;
const FAINT: f32 = 1.8;

/// Panels with a stronger tint than this carry body text alone, so other colours need not be readable on them.
pub(super) const FAINT_PANEL: f32 = 0.12;

const RED: u8 = 1;
const GREEN: u8 = 2;
const YELLOW: u8 = 3;
const BLUE: u8 = 4;
const MAGENTA: u8 = 5;
const CYAN: u8 = 6;

/// How a role's colour follows from a terminal's palette.
#[derive(Clone, Copy, Debug)]
pub(super) enum Paint {
    /// The foreground.
    Body,
    /// The foreground, where it always lies on a panel.
    OnPanel,
    /// The faintest mix of foreground and background that has this contrast.
    Grey(f32),
    /// An ANSI colour, with at least this contrast.
    Hue(u8, f32),
    /// The background, with a share of an ANSI colour or else of the foreground.
    Panel(Option<u8>, f32),
}

macro_rules! roles {
    ($($role:ident $name:literal = $paint:expr;)+) => {
        /// What a colour is for. The names are Pi's.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Role { $($role),+ }

        pub(super) const ROLES: [(Role, &str, Paint); [$($name),+].len()] = [$((Role::$role, $name, $paint)),+];
    };
}

roles! {
    Accent "accent" = Hue(CYAN, BODY);
    Border "border" = Hue(BLUE, LINE);
    BorderAccent "borderAccent" = Hue(CYAN, LINE);
    BorderMuted "borderMuted" = Grey(FAINT);
    Success "success" = Hue(GREEN, BODY);
    Error "error" = Hue(RED, BODY);
    Warning "warning" = Hue(YELLOW, BODY);
    Muted "muted" = Grey(BODY);
    Dim "dim" = Grey(LINE);
    Text "text" = Body;
    ThinkingText "thinkingText" = Grey(BODY);
    ScrollbarTrack "scrollbarTrack" = Grey(FAINT);
    ScrollbarThumb "scrollbarThumb" = Grey(BODY);
    SelectedBg "selectedBg" = Panel(Some(BLUE), 0.2);
    SearchMatchBg "searchMatchBg" = Panel(Some(YELLOW), 0.25);
    SearchMatchText "searchMatchText" = OnPanel;
    UserMessageBg "userMessageBg" = Panel(Some(BLUE), 0.15);
    UserMessageText "userMessageText" = OnPanel;
    CustomMessageBg "customMessageBg" = Panel(Some(MAGENTA), 0.1);
    CustomMessageText "customMessageText" = OnPanel;
    CustomMessageLabel "customMessageLabel" = Hue(MAGENTA, BODY);
    ToolPendingBg "toolPendingBg" = Panel(None, 0.06);
    ToolSuccessBg "toolSuccessBg" = Panel(None, 0.06);
    ToolErrorBg "toolErrorBg" = Panel(Some(RED), 0.12);
    ToolTitle "toolTitle" = OnPanel;
    ToolOutput "toolOutput" = Grey(BODY);
    MdHeading "mdHeading" = Hue(YELLOW, BODY);
    MdLink "mdLink" = Hue(BLUE, BODY);
    MdLinkUrl "mdLinkUrl" = Grey(BODY);
    MdCode "mdCode" = Hue(CYAN, BODY);
    MdCodeBlock "mdCodeBlock" = Body;
    MdCodeBlockBorder "mdCodeBlockBorder" = Grey(LINE);
    MdQuote "mdQuote" = Grey(BODY);
    MdQuoteBorder "mdQuoteBorder" = Grey(LINE);
    MdHr "mdHr" = Grey(LINE);
    MdListBullet "mdListBullet" = Hue(CYAN, BODY);
    ToolDiffAdded "toolDiffAdded" = Hue(GREEN, BODY);
    ToolDiffRemoved "toolDiffRemoved" = Hue(RED, BODY);
    ToolDiffContext "toolDiffContext" = Grey(BODY);
    SyntaxComment "syntaxComment" = Grey(BODY);
    SyntaxKeyword "syntaxKeyword" = Hue(MAGENTA, BODY);
    SyntaxFunction "syntaxFunction" = Hue(BLUE, BODY);
    SyntaxVariable "syntaxVariable" = Hue(CYAN, BODY);
    SyntaxString "syntaxString" = Hue(GREEN, BODY);
    SyntaxNumber "syntaxNumber" = Hue(YELLOW, BODY);
    SyntaxType "syntaxType" = Hue(CYAN, BODY);
    SyntaxOperator "syntaxOperator" = Body;
    SyntaxPunctuation "syntaxPunctuation" = Body;
    ThinkingOff "thinkingOff" = Grey(FAINT);
    ThinkingMinimal "thinkingMinimal" = Grey(LINE);
    ThinkingLow "thinkingLow" = Hue(CYAN, LINE);
    ThinkingMedium "thinkingMedium" = Hue(BLUE, LINE);
    ThinkingHigh "thinkingHigh" = Hue(MAGENTA, LINE);
    ThinkingXhigh "thinkingXhigh" = Hue(YELLOW, LINE);
    ThinkingMax "thinkingMax" = Hue(RED, LINE);
    BashMode "bashMode" = Hue(GREEN, BODY);
}

impl Role {
    pub fn all() -> impl Iterator<Item = Role> {
        ROLES.iter().map(|(role, ..)| *role)
    }

    /// Its key in a theme file.
    pub fn name(self) -> &'static str {
        ROLES[self as usize].1
    }
}
