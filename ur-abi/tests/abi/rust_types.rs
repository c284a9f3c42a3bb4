//! The Rust types and entry points against Intel's headers.
//!
//! The Rust compiler supplies each value, size, offset and type. They become static assertions,
//! which the C compiler checks against Intel's header.

use std::collections::BTreeSet;
use std::ffi::{c_char, c_void};
use std::mem::offset_of;

use ur_abi::*;
use ur_sys::*;
use xtask::api::{Release, Type, names};

use crate::support::{API, Compiler, assert_same, intel, stdout, words};

/// A Rust type that C can spell.
trait InC {
    fn in_c() -> String;
}

macro_rules! named {
    ($($rust:ty = $c:ident),*) => {$(
        impl InC for $rust {
            fn in_c() -> String {
                stringify!($c).to_owned()
            }
        }
    )*};
}

named!(() = void, c_void = void, bool = bool, f32 = float, i32 = int32_t, usize = size_t);
named!(c_char = char, u8 = uint8_t, u32 = uint32_t, u64 = uint64_t);

impl<T: InC> InC for *const T {
    fn in_c() -> String {
        format!("typeof({}) const *", T::in_c())
    }
}

impl<T: InC> InC for *mut T {
    fn in_c() -> String {
        format!("typeof({}) *", T::in_c())
    }
}

impl<T: InC, const N: usize> InC for [T; N] {
    fn in_c() -> String {
        format!("typeof({})[{N}]", T::in_c())
    }
}

/// A nullable callback.
impl<T: InC> InC for Option<T> {
    fn in_c() -> String {
        T::in_c()
    }
}

macro_rules! function_pointers {
    (@one $($param:ident)*) => {
        impl<R: InC, $($param: InC),*> InC for unsafe extern "C" fn($($param),*) -> R {
            fn in_c() -> String {
                let params: &[String] = &[$($param::in_c()),*];
                let params = if params.is_empty() { "void".to_owned() } else { params.join(", ") };
                format!("{} (*)({params})", R::in_c())
            }
        }
    };
    () => { function_pointers!(@one); };
    ($first:ident $($rest:ident)*) => {
        function_pointers!(@one $first $($rest)*);
        function_pointers!($($rest)*);
    };
}

function_pointers!(A B C D E F G H I J K L M N O P Q S);

/// A C expression that must be true wherever the header has `subject`.
struct Fact {
    subject: &'static str,
    claim: String,
}

fn has_type<T: InC>(subject: &'static str, expression: &str, _: Option<T>) -> Fact {
    let claim = format!("__builtin_types_compatible_p(typeof({expression}), {})", T::in_c());
    Fact { subject, claim }
}

fn field_facts<S, F: InC>(
    record: &'static str,
    field: &str,
    offset: usize,
    _: fn(&S) -> *const F,
) -> [Fact; 2] {
    let place = Fact { subject: record, claim: format!("offsetof({record}, {field}) == {offset}") };
    [place, has_type::<F>(record, &format!("(({record} *)0)->{field}"), None)]
}

fn value_fact(name: &'static str, value: impl InfoValue) -> Fact {
    Fact {
        subject: name,
        claim: format!("{name} == {}", value.with_bytes(u32::from_bytes).unwrap()),
    }
}

fn layout_fact<T>(name: &'static str) -> Fact {
    let claim =
        format!("sizeof({name}) == {} && _Alignof({name}) == {}", size_of::<T>(), align_of::<T>());
    Fact { subject: name, claim }
}

macro_rules! types {
    ($($c:ident = $rust:ident [$($c_value:ident = $value:ident,)*] {$($c_field:ident = $field:ident,)*})*) => {
        named!($($rust = $c),*);

        fn type_facts() -> Vec<Fact> {
            let mut facts = Vec::new();
            $(
                facts.extend([
                    layout_fact::<$rust>(stringify!($c)),
                    $(value_fact(stringify!($c_value), $rust::$value),)*
                ]);
                $(facts.extend(field_facts(
                    stringify!($c),
                    stringify!($c_field),
                    offset_of!($rust, $field),
                    |record: &$rust| &raw const record.$field,
                ));)*
            )*
            facts
        }
    };
}

macro_rules! functions {
    ($($release:literal $c:ident = $entry:ident($($blank:ty),*);)*) => {
        /// The signature of each entry point, with the release that gets it.
        fn function_facts() -> Vec<(&'static str, Fact)> {
            vec![$((
                $release,
                has_type(
                    stringify!($c),
                    concat!("&", stringify!($c)),
                    Some($entry as unsafe extern "C" fn($($blank),*) -> _),
                ),
            )),*]
        }
    };
}

include!("generated/names.rs");

/// The enumerators that the release's entry points translate, as their numbers are not Rust's.
fn renumbered(release: &Release) -> BTreeSet<String> {
    let mut all = BTreeSet::new();
    for ty in API.types() {
        if let Type::Enum(item) = ty {
            let prefix = names::enumerator_prefix(&item.name);
            all.extend(item.renumbered_in(release).iter().map(|v| format!("{prefix}{}", v.name)));
        }
    }
    all
}

fn check(compiler: &Compiler, facts: &[Fact]) {
    let assertion = |fact: &Fact| format!("_Static_assert({0}, \"{0}\");\n", fact.claim);
    stdout(compiler.cc(&facts.iter().map(assertion).collect::<String>()).arg("-fsyntax-only"));
}

fn subjects(facts: &[Fact], prefix: &str) -> BTreeSet<String> {
    facts
        .iter()
        .map(|fact| fact.subject.to_owned())
        .filter(|name| name.starts_with(prefix))
        .collect()
}

#[test]
fn values_sizes_offsets_and_field_types_are_intels() {
    for release in API.releases() {
        let compiler = Compiler::new(&intel(release), release);
        let declarations = compiler.declarations();
        let declared: BTreeSet<_> = words(&declarations).collect();
        let mut facts = type_facts();
        facts.retain(|fact| declared.contains(fact.subject));

        let (mut enumerators, _) = compiler.constants();
        enumerators.retain(|name| !name.ends_with("_FORCE_UINT32"));
        assert_same("enumerators", &subjects(&facts, "UR_"), &enumerators);

        let renumbered = renumbered(release);
        facts.retain(|fact| !renumbered.contains(fact.subject));
        check(&compiler, &facts);
    }
}

#[test]
fn entry_points_have_intels_signatures() {
    for release in API.releases() {
        let compiler = Compiler::new(&intel(release), release);
        let own =
            function_facts().into_iter().filter(|(name, _)| *name == release.name.to_string());
        let facts: Vec<_> = own.map(|(_, fact)| fact).collect();

        let declarations = compiler.declarations();
        let functions = words(&declarations).filter(|word| {
            word.starts_with("ur") && !word.starts_with("ur_") && !word.ends_with("ProcAddrTable")
        });
        assert_same("functions", &subjects(&facts, "ur"), &functions.map(str::to_owned).collect());
        check(&compiler, &facts);
    }
}
