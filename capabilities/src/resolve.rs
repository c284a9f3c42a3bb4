//! From facts and rules to a verdict on each feature.

use std::path::Path;
use std::sync::{Arc, LazyLock};

use crate::rules::{BACKENDS, for_backend};
use crate::schema::condition::Truth;
use crate::schema::document::{self, Document};
use crate::schema::rule::{Effect, Rule, Rules};
use crate::{Error, Facts, Feature, FeatureSet, Recording, RuleFile, Why};

/// The environment variable that names the user's rule file.
pub const USER_RULES_VARIABLE: &str = "UR_CAPABILITIES";

/// Rules that a user adds to every backend's. The default is none.
#[derive(Clone, Debug, Default)]
pub struct UserRules(Arc<Rules>);

impl UserRules {
    /// The rules in the file that `UR_CAPABILITIES` names, read once per process.
    pub fn from_environment() -> Result<Self, Error> {
        static RULES: LazyLock<Result<UserRules, Error>> =
            LazyLock::new(|| {
                match std::env::var_os(USER_RULES_VARIABLE).filter(|path| !path.is_empty()) {
                    Some(path) => UserRules::load(Path::new(&path)).map_err(|error| Error {
                        message: format!(
                            "{} (the file is named by {USER_RULES_VARIABLE})",
                            error.message
                        ),
                        ..error
                    }),
                    None => Ok(UserRules::default()),
                }
            });
        RULES.clone()
    }

    pub fn load(path: &Path) -> Result<Self, Error> {
        Self::parse(&path.display().to_string(), &document::read(path)?)
    }

    /// `name` stands for the file in messages.
    pub fn parse(name: &str, text: &str) -> Result<Self, Error> {
        let user = Rules::of_user(Document { name, text })?;
        // A mistake shows at once, even on a machine that has none of the backend's devices.
        for backend in BACKENDS {
            let applies = |rule: &Rule| !rule.attributes.is_empty() && rule.is_for(backend);
            if let Some(rules) = for_backend(backend).filter(|_| user.rules.iter().any(applies)) {
                user.check_attributes(&rules.parse()?.attributes, applies)?;
            }
        }
        Ok(Self(Arc::new(user)))
    }
}

/// Decides every feature of a device, under the backend's rules and those in `UR_CAPABILITIES`.
///
/// Fails if either file is faulty, or if `facts` lacks an attribute that a rule for an implemented
/// feature tests.
pub fn resolve(
    rules: &RuleFile,
    implemented: FeatureSet,
    facts: &Facts,
) -> Result<Capabilities, Error> {
    resolve_with(rules, &UserRules::from_environment()?, implemented, facts)
}

/// [`resolve`] with the user's rules given.
pub fn resolve_with(
    rules: &RuleFile,
    user: &UserRules,
    implemented: FeatureSet,
    facts: &Facts,
) -> Result<Capabilities, Error> {
    let capabilities = Capabilities::new(rules, user, implemented, facts)?;
    capabilities.check_reported(&capabilities.backend_rules)?;
    capabilities.check_reported(&capabilities.user_rules)?;
    Ok(capabilities)
}

impl Recording {
    /// Decides the recorded device's features. Pass what its backend implements today if that is at
    /// hand, else [`Recording::implemented`].
    ///
    /// A feature that depends on an attribute newer than the recording is unsupported, and says so.
    pub fn resolve(
        &self,
        rules: &RuleFile,
        user: &UserRules,
        implemented: FeatureSet,
    ) -> Result<Capabilities, Error> {
        Capabilities::new(rules, user, implemented, &self.facts)
    }
}

/// The verdict on every feature of one device.
#[derive(Clone, Debug)]
pub struct Capabilities {
    supported: FeatureSet,
    implemented: FeatureSet,
    facts: Facts,
    pub(crate) backend_rules: Arc<Rules>,
    pub(crate) user_rules: Arc<Rules>,
}

/// What settled a feature.
#[derive(Clone, Copy)]
pub(crate) enum Decision<'a> {
    NotImplemented,
    LacksBase(Feature),
    NotAllowed,
    Denied(&'a Rule),
    DeniedByUser(&'a Rule),
    Allowed(&'a Rule),
    Lifted { denial: &'a Rule, by: &'a Rule },
}

impl Capabilities {
    #[inline]
    pub fn has(&self, feature: Feature) -> bool {
        self.supported.contains(feature)
    }

    /// The features that the device has.
    #[inline]
    pub fn supported(&self) -> FeatureSet {
        self.supported
    }

    /// The features that the backend has code for.
    pub fn implemented(&self) -> FeatureSet {
        self.implemented
    }

    pub fn facts(&self) -> &Facts {
        &self.facts
    }

    /// The verdict on a feature, the rule that decided it and the facts that the rule saw.
    pub fn why(&self, feature: Feature) -> Why<'_> {
        Why { capabilities: self, feature }
    }

    fn new(
        rules: &RuleFile,
        user: &UserRules,
        implemented: FeatureSet,
        facts: &Facts,
    ) -> Result<Self, Error> {
        let backend_rules = Arc::new(rules.parse()?);
        user.0.check_attributes(&backend_rules.attributes, |rule| rule.is_for(&facts.backend))?;
        let mut capabilities = Self {
            supported: FeatureSet::EMPTY,
            implemented,
            facts: facts.clone(),
            backend_rules,
            user_rules: user.0.clone(),
        };
        for feature in implemented.iter() {
            if let Decision::Allowed(_) | Decision::Lifted { .. } = capabilities.decide(feature) {
                capabilities.supported = capabilities.supported.with(feature);
            }
        }
        Ok(capabilities)
    }

    /// Reads only the verdicts on earlier features, so asking again later gives the same answer.
    pub(crate) fn decide(&self, feature: Feature) -> Decision<'_> {
        if !self.implemented.contains(feature) {
            return Decision::NotImplemented;
        }
        if let Some(&base) = feature.builds_on().iter().find(|&&base| !self.has(base)) {
            return Decision::LacksBase(base);
        }
        if let Some(denial) = self.matching(&self.user_rules, feature, Effect::Deny) {
            return Decision::DeniedByUser(denial);
        }
        let allowed = self.matching(&self.backend_rules, feature, Effect::Allow);
        let denied = self.matching(&self.backend_rules, feature, Effect::Deny);
        // The backend's allow rules state what its code relies on, so a user cannot waive them.
        let lifted = self.matching(&self.user_rules, feature, Effect::Allow);
        match (allowed, denied, lifted) {
            (Some(rule), None, _) => Decision::Allowed(rule),
            (Some(_), Some(denial), Some(by)) => Decision::Lifted { denial, by },
            (_, Some(denial), _) => Decision::Denied(denial),
            (None, None, _) => Decision::NotAllowed,
        }
    }

    pub(crate) fn matching<'a>(
        &self,
        rules: &'a Rules,
        feature: Feature,
        effect: Effect,
    ) -> Option<&'a Rule> {
        let enough = match effect {
            Effect::Allow => Truth::Yes,
            Effect::Deny => Truth::Unknown,
        };
        rules.about(feature, effect).find(|rule| rule.truth(&self.facts, self.supported) >= enough)
    }

    fn check_reported(&self, rules: &Rules) -> Result<(), Error> {
        let reported = self.facts.attributes.keys().cloned().collect();
        let matters = |rule: &Rule| {
            rule.is_for(&self.facts.backend)
                && rule.features.intersection(self.implemented) != FeatureSet::EMPTY
        };
        rules.check_attributes(&reported, matters).map_err(|error| Error {
            message: format!(
                "the {} backend does not report an attribute that it declares: {}",
                self.facts.backend, error.message
            ),
            ..error
        })
    }
}
