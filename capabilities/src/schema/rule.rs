//! Rule files, a backend's or a user's.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use toml::Spanned;

use super::condition::{Conditions, Truth};
use super::document::{Document, Lines, OneOrMore, squeeze};
use super::error::{Error, unknown_name};
use super::facts::Facts;
use super::feature::{Feature, FeatureSet};

/// The names that `ONEAPI_DEVICE_SELECTOR` knows.
pub const BACKENDS: &[&str] = &["cuda", "hip", "level_zero", "native_cpu", "offload", "opencl"];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct FileSyntax {
    #[serde(default)]
    other_backends: BTreeSet<String>,
    attributes: Option<Spanned<BTreeMap<String, String>>>,
    #[serde(default)]
    rule: Vec<Spanned<RuleSyntax>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct RuleSyntax {
    allow: Option<OneOrMore<Feature>>,
    deny: Option<OneOrMore<Feature>>,
    #[serde(default)]
    when: Conditions,
    unless: Option<Conditions>,
    reason: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    Allow,
    Deny,
}

#[derive(Debug)]
pub struct Rule {
    pub line: usize,
    pub effect: Effect,
    pub features: FeatureSet,
    pub when: Conditions,
    pub unless: Option<Conditions>,
    pub reason: String,
    /// The attributes that it tests, each with its line.
    pub attributes: Vec<(String, usize)>,
}

impl Rule {
    pub fn truth(&self, facts: &Facts, supported: FeatureSet) -> Truth {
        let excepted = self.unless.as_ref().map(|unless| unless.truth(facts, supported));
        self.when.truth(facts, supported).min(!excepted.unwrap_or(Truth::No))
    }

    pub fn is_for(&self, backend: &str) -> bool {
        let backends = self.when.backend.as_ref().map(|names| &names.get_ref().0);
        backends.is_none_or(|names| names.iter().any(|name| name == backend))
    }
}

/// A parsed rule file.
#[derive(Debug, Default)]
pub struct Rules {
    pub file: String,
    pub attributes: BTreeSet<String>,
    pub rules: Vec<Rule>,
}

impl Rules {
    pub fn of_backend(document: Document) -> Result<Self, Error> {
        let rules = Self::new(document, document.parse()?)?;
        rules.check_attributes(&rules.attributes, |_| true)?;
        Ok(rules)
    }

    /// Which attributes exist depends on the backend, so the caller checks their names.
    pub fn of_user(document: Document) -> Result<Self, Error> {
        let syntax: FileSyntax = document.parse()?;
        if let Some(attributes) = &syntax.attributes {
            let message = "only a backend declares attributes; a rule tests one with \
                           `when.attributes.NAME = VALUE`";
            return Err(document.error(attributes.span(), message));
        }
        let user = Self::new(document, syntax)?;
        let mut for_all_backends = user.rules.iter().filter(|rule| rule.when.backend.is_none());
        if let Some((name, line)) = for_all_backends.find_map(|rule| rule.attributes.first()) {
            let message = format!("say whose attribute `{name}` is with `when.backend`");
            return Err(Error::new(document.name, Some(*line), message));
        }
        Ok(user)
    }

    /// Fails if a chosen rule tests an attribute that is not among the `declared` ones.
    pub fn check_attributes(
        &self,
        declared: &BTreeSet<String>,
        chosen: impl Fn(&Rule) -> bool,
    ) -> Result<(), Error> {
        let mut tested = self.rules.iter().filter(|rule| chosen(rule)).flat_map(|r| &r.attributes);
        match tested.find(|(name, _)| !declared.contains(name)) {
            Some((name, line)) => {
                let message = unknown_name("attribute", name, declared.iter().map(String::as_str));
                Err(Error::new(&self.file, Some(*line), message))
            }
            None => Ok(()),
        }
    }

    /// The rules that have this effect on this feature.
    pub fn about(&self, feature: Feature, effect: Effect) -> impl Iterator<Item = &Rule> {
        self.rules.iter().filter(move |r| r.effect == effect && r.features.contains(feature))
    }

    fn new(document: Document, syntax: FileSyntax) -> Result<Self, Error> {
        let others = syntax.other_backends.iter().map(String::as_str);
        let checker = Checker {
            document,
            lines: document.lines(),
            backends: others.chain(BACKENDS.iter().copied()).collect(),
        };
        Ok(Self {
            file: document.name.to_owned(),
            attributes: syntax
                .attributes
                .into_iter()
                .flat_map(|a| a.into_inner().into_keys())
                .collect(),
            rules: syntax
                .rule
                .into_iter()
                .map(|rule| checker.rule(rule))
                .collect::<Result<_, _>>()?,
        })
    }
}

/// Checks what a rule's types cannot.
struct Checker<'a> {
    document: Document<'a>,
    lines: Lines,
    backends: BTreeSet<&'a str>,
}

impl Checker<'_> {
    fn rule(&self, syntax: Spanned<RuleSyntax>) -> Result<Rule, Error> {
        let span = syntax.span();
        let RuleSyntax { allow, deny, when, unless, reason } = syntax.into_inner();
        let (effect, features) = match (allow, deny) {
            (Some(features), None) => (Effect::Allow, FeatureSet::of(&features.0)),
            (None, Some(features)) => (Effect::Deny, FeatureSet::of(&features.0)),
            _ => return Err(self.document.error(span, "a rule has either `allow` or `deny`")),
        };
        let reason = squeeze(&reason);
        if reason.is_empty() {
            return Err(self.document.error(span, "the rule's `reason` is empty"));
        }
        let mut attributes = Vec::new();
        for conditions in std::iter::once(&when).chain(&unless) {
            self.conditions(conditions, features)?;
            let names = conditions.attributes.keys();
            attributes.extend(names.map(|name| (name.to_string(), self.lines.of(name.span()))));
        }
        Ok(Rule { line: self.lines.of(span), effect, features, when, unless, reason, attributes })
    }

    fn conditions(&self, conditions: &Conditions, decided: FeatureSet) -> Result<(), Error> {
        if let Some(names) = &conditions.backend
            && let Some(name) =
                names.get_ref().0.iter().find(|n| !self.backends.contains(n.as_str()))
        {
            let unknown = unknown_name("backend", name, self.backends.iter().copied());
            let message = format!("{unknown} (list an outside backend in `other_backends`)");
            return Err(self.document.error(names.span(), message));
        }
        if let Some(tested) = &conditions.features
            && let (Some(last), Some(first)) =
                (tested.get_ref().0.iter().max(), decided.iter().next())
            && *last >= first
        {
            let message = format!(
                "a rule for `{first}` cannot test `{last}`: features are decided in the order that \
                 `ur caps` lists them"
            );
            return Err(self.document.error(tested.span(), message));
        }
        Ok(())
    }
}
