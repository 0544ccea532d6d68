//! A search of long text, where a fuzzy one would match almost anything.

/// Words and "quoted phrases", all of which must occur, in any letter case.
#[derive(Clone, Debug, Default)]
pub struct Query(Vec<String>);

impl Query {
    pub fn new(text: &str) -> Self {
        let text = text.to_lowercase();
        let terms = text.split('"').enumerate().flat_map(|(at, part)| match at % 2 {
            0 => part.split_whitespace().collect(),
            _ => vec![part],
        });
        Self(terms.filter(|term| !term.is_empty()).map(String::from).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// `texts` are in lower case.
    pub fn matches(&self, texts: &[&str]) -> bool {
        self.0.iter().all(|term| texts.iter().any(|text| text.contains(term)))
    }
}
