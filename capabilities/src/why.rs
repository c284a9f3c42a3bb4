//! A verdict put into words.

use std::fmt;

use crate::resolve::Decision;
use crate::schema::condition::Check;
use crate::schema::rule::{Effect, Rule, Rules};
use crate::{Capabilities, Feature};

/// Explains one verdict. Nothing is worked out until it is printed.
///
/// `{}` prints one line, for error messages; `{:#}` puts each rule and fact on a line of its own.
#[derive(Clone, Copy, Debug)]
pub struct Why<'a> {
    pub(crate) capabilities: &'a Capabilities,
    pub(crate) feature: Feature,
}

/// One step of an explanation, and the facts behind it.
struct Step {
    text: String,
    seen: Vec<String>,
}

impl Why<'_> {
    pub fn supported(&self) -> bool {
        self.capabilities.has(self.feature)
    }

    /// The explanation on one line, without the verdict.
    pub fn reason(&self) -> String {
        let steps = self.steps().into_iter().map(|Step { text, seen }| {
            if seen.is_empty() { text } else { format!("{text} (saw: {})", seen.join(", ")) }
        });
        steps.collect::<Vec<_>>().join("; ")
    }

    fn steps(&self) -> Vec<Step> {
        let Self { capabilities, feature } = *self;
        let (backend, user) = (&*capabilities.backend_rules, &*capabilities.user_rules);
        let plain = |text| vec![Step { text, seen: Vec::new() }];
        let decision = capabilities.decide(feature);
        let mut steps = match decision {
            Decision::NotImplemented => {
                plain(format!("the {} backend does not implement it", capabilities.facts().backend))
            }
            Decision::LacksBase(base) => {
                let mut steps = plain(format!("it builds on {base}, which is not supported"));
                steps.extend(capabilities.why(base).steps());
                steps
            }
            Decision::NotAllowed => match self.unmet_rules() {
                steps if steps.is_empty() => {
                    plain(format!("no rule in {} allows it", backend.file))
                }
                steps => steps,
            },
            Decision::Denied(rule) => vec![self.step("denied by", backend, rule)],
            Decision::DeniedByUser(rule) => vec![self.step("denied by", user, rule)],
            Decision::Allowed(rule) => {
                let mut steps = vec![self.step("allowed by", backend, rule)];
                let bases = self.tested_features(rule).filter(|&base| capabilities.has(base));
                steps.extend(bases.flat_map(|base| capabilities.why(base).steps()));
                steps
            }
            Decision::Lifted { denial, by } => {
                vec![self.step("allowed by", user, by), self.step("overriding", backend, denial)]
            }
        };
        if !self.supported()
            && let Some(rule) = capabilities.matching(user, feature, Effect::Allow)
        {
            steps.extend(plain(format!("{}:{} cannot override this", user.file, rule.line)));
        }
        steps
    }

    /// Each rule that could have allowed the feature, then why the features that they test are off.
    fn unmet_rules(&self) -> Vec<Step> {
        let Self { capabilities, feature } = *self;
        let backend = &*capabilities.backend_rules;
        let mut steps = Vec::new();
        for rule in backend.about(feature, Effect::Allow) {
            steps.push(self.step("fails", backend, rule));
            let lacking = self.tested_features(rule).filter(|&base| !capabilities.has(base));
            steps.extend(lacking.flat_map(|base| capabilities.why(base).steps()));
        }
        steps
    }

    fn tested_features<'r>(&self, rule: &'r Rule) -> impl Iterator<Item = Feature> + 'r {
        rule.when.features.iter().flat_map(|features| &features.get_ref().0).copied()
    }

    fn step(&self, verb: &str, rules: &Rules, rule: &Rule) -> Step {
        let (facts, supported) = (self.capabilities.facts(), self.capabilities.supported());
        let tables = std::iter::once(&rule.when).chain(&rule.unless);
        let checks: Vec<Check> = tables.flat_map(|table| table.checks(facts, supported)).collect();
        Step {
            text: format!("{verb} {}:{}: {}", rules.file, rule.line, rule.reason),
            seen: checks.iter().map(Check::to_string).collect(),
        }
    }
}

impl fmt::Display for Why<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let verdict = if self.supported() { "supported" } else { "not supported" };
        write!(f, "{} is {verdict}", self.feature)?;
        if !f.alternate() {
            return write!(f, ": {}", self.reason());
        }
        for Step { text, seen } in self.steps() {
            write!(f, "\n  {text}")?;
            seen.iter().try_for_each(|fact| write!(f, "\n    saw: {fact}"))?;
        }
        Ok(())
    }
}
