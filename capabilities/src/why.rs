//! A verdict put into words.

use std::fmt;

use crate::resolve::Decision;
use crate::schema::condition::{Check, Truth};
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

#[derive(Clone, Copy)]
enum Detail {
    /// Of a rule that fails, only what fails.
    Brief,
    Full,
}

impl Why<'_> {
    pub fn supported(&self) -> bool {
        self.capabilities.has(self.feature)
    }

    /// The explanation on one line, without the verdict.
    pub fn reason(&self) -> String {
        let steps = self.steps(Detail::Brief).into_iter().map(|Step { text, seen }| {
            if seen.is_empty() { text } else { format!("{text} (saw: {})", seen.join(", ")) }
        });
        steps.collect::<Vec<_>>().join("; ")
    }

    fn steps(&self, detail: Detail) -> Vec<Step> {
        let Self { capabilities, feature } = *self;
        let (backend, user) = (&*capabilities.backend_rules, &*capabilities.user_rules);
        let plain = |text| vec![Step { text, seen: Vec::new() }];
        let matched = |verb, rules, rule| self.step(verb, rules, rule, |_| true);
        let mut steps = match capabilities.decide(feature) {
            Decision::NotImplemented => {
                let name = &capabilities.facts().backend;
                let mut steps = plain(format!("the {name} backend does not implement it"));
                // A deny rule of the backend's can say why not.
                let denial = capabilities.matching(backend, feature, Effect::Deny);
                steps.extend(denial.map(|rule| matched("denied by", backend, rule)));
                steps
            }
            Decision::LacksBase(base) => {
                let mut steps = plain(format!("it builds on {base}, which is not supported"));
                steps.extend(capabilities.why(base).steps(detail));
                steps
            }
            Decision::NotAllowed => match self.unmet_rules(detail) {
                steps if steps.is_empty() => {
                    plain(format!("no rule in {} allows it", backend.file))
                }
                steps => steps,
            },
            Decision::Denied(rule) => vec![matched("denied by", backend, rule)],
            Decision::DeniedByUser(rule) => vec![matched("denied by", user, rule)],
            Decision::Allowed(rule) => {
                let mut steps = vec![matched("allowed by", backend, rule)];
                steps.extend(self.tested_features(rule, true, detail));
                steps
            }
            Decision::Lifted { denial, by } => {
                vec![matched("allowed by", user, by), matched("overriding", backend, denial)]
            }
        };
        if !self.supported()
            && let Some(rule) = capabilities.matching(user, feature, Effect::Allow)
        {
            steps.extend(plain(format!("{}:{} cannot override this", user.file, rule.line)));
        }
        steps
    }

    /// Each rule that could have allowed the feature, then why the features that it tests are off.
    fn unmet_rules(&self, detail: Detail) -> Vec<Step> {
        let backend = &*self.capabilities.backend_rules;
        let mut steps = Vec::new();
        for rule in backend.about(self.feature, Effect::Allow) {
            let causes = self.tested_features(rule, false, detail);
            match detail {
                Detail::Brief if !causes.is_empty() => {}
                Detail::Brief => steps.push(self.step("fails", backend, rule, |holds| !holds)),
                Detail::Full => steps.push(self.step("fails", backend, rule, |_| true)),
            }
            steps.extend(causes);
        }
        steps
    }

    /// The steps of the features that a rule tests and that have this verdict.
    fn tested_features(&self, rule: &Rule, supported: bool, detail: Detail) -> Vec<Step> {
        let tested = rule.when.features.iter().flat_map(|features| &features.get_ref().0);
        let chosen = tested.filter(|&&feature| self.capabilities.has(feature) == supported);
        let steps = chosen.flat_map(|&feature| {
            let steps = self.capabilities.why(feature).steps(detail).into_iter();
            steps.map(move |step| Step { text: format!("{feature}: {}", step.text), ..step })
        });
        steps.collect()
    }

    /// `shown` picks the `when` conditions to tell of, by whether they hold.
    fn step(&self, verb: &str, rules: &Rules, rule: &Rule, shown: fn(bool) -> bool) -> Step {
        let (facts, supported) = (self.capabilities.facts(), self.capabilities.supported());
        let mut checks = rule.when.checks(facts, supported);
        checks.retain(|check| shown(check.truth() == Truth::Yes));
        checks.extend(rule.unless.iter().flat_map(|unless| unless.checks(facts, supported)));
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
        for Step { text, seen } in self.steps(Detail::Full) {
            write!(f, "\n  {text}")?;
            seen.iter().try_for_each(|fact| write!(f, "\n    saw: {fact}"))?;
        }
        Ok(())
    }
}
