//! Target IDs, such as `gfx90a:sramecc+:xnack-`, and which devices run code for one.

/// The processors that each of LLVM's generic targets covers.
const FAMILIES: [(&str, &[&str]); 6] = [
    ("gfx9-generic", &["gfx900", "gfx902", "gfx904", "gfx906", "gfx909", "gfx90c"]),
    ("gfx9-4-generic", &["gfx940", "gfx941", "gfx942", "gfx950"]),
    ("gfx10-1-generic", &["gfx101"]),
    ("gfx10-3-generic", &["gfx103"]),
    ("gfx11-generic", &["gfx110", "gfx115"]),
    ("gfx12-generic", &["gfx120"]),
];

pub struct Target<'a> {
    pub name: &'a str,
}

impl<'a> Target<'a> {
    /// Takes a bare ID, or one behind a triple as in `hipv4-amdgcn-amd-amdhsa--gfx90a`.
    pub fn parse(text: &'a str) -> Option<Self> {
        let (triple, name) = text.split_at(text.find("gfx")?);
        (triple.is_empty() || triple.contains("amdgcn-amd-amdhsa-")).then_some(Self { name })
    }

    fn processor(&self) -> &str {
        self.name.split(':').next().unwrap_or_default()
    }

    fn features(&self) -> impl Iterator<Item = &str> {
        self.name.split(':').skip(1)
    }

    /// How well code for this target suits a device, if it runs there: its own processor beats its
    /// family, and code for a feature's setting beats code that works with either.
    pub fn fit(&self, device: &Target<'_>) -> Option<(bool, usize)> {
        let exact = self.processor() == device.processor();
        let in_family = FAMILIES.iter().any(|(family, members)| {
            // From gfx10 on, the table leaves out the last digit.
            let stem = device.processor().get(..6).unwrap_or_default();
            *family == self.processor() && members.contains(&stem)
        });
        let agrees = self.features().all(|feature| device.features().any(|has| has == feature));
        (agrees && (exact || in_family)).then(|| (exact, self.features().count()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fit(code: &str, device: &str) -> Option<(bool, usize)> {
        Target::parse(code)?.fit(&Target::parse(device)?)
    }

    #[test]
    fn code_runs_where_its_processor_and_features_agree() {
        let device = "gfx90a:sramecc+:xnack-";
        assert_eq!(fit("hipv4-amdgcn-amd-amdhsa--gfx90a", device), Some((true, 0)));
        assert_eq!(fit("hip-amdgcn-amd-amdhsa-gfx90a:xnack-", device), Some((true, 1)));
        assert_eq!(fit("gfx90a:xnack-:sramecc+", device), Some((true, 2)));
        for other in ["gfx90a:xnack+", "gfx90a:sramecc-", "gfx908", "gfx90", "gfx9-generic"] {
            assert_eq!(fit(other, device), None, "{other}");
        }
        assert_eq!(fit("amdgcn-amd-amdpal--gfx90a", device), None);
        assert_eq!(fit("gfx1100:xnack-", "gfx1100"), None);
    }

    #[test]
    fn generic_code_runs_on_its_family() {
        assert_eq!(fit("gfx9-generic:xnack-", "gfx906:sramecc+:xnack-"), Some((false, 1)));
        assert_eq!(fit("gfx9-4-generic", "gfx942:sramecc+:xnack-"), Some((false, 0)));
        assert_eq!(fit("gfx11-generic", "gfx1151"), Some((false, 0)));
        assert_eq!(fit("gfx10-1-generic", "gfx1030"), None);
        assert_eq!(fit("gfx12-generic", "gfx1250"), None);
    }
}
