//! Decides how each C parameter is checked and handed to the Rust method.

use crate::api::names::{self, member_name, rust_type};
use crate::api::{Api, CType, Function, Member, Type};

/// When a statement runs. Upstream's validation layer reports faults in this order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Phase {
    Clear,
    Pointers,
    Handles,
    Enums,
    Dimensions,
    Arrays,
    Lists,
    Checks,
    LateLists,
}

/// A parameter of the method.
pub struct Argument {
    pub name: String,
    pub ty: String,
    /// What the entry point passes.
    pub expression: String,
}

/// The way from one C function to its method.
pub struct Lowering<'a> {
    api: &'a Api,
    function: &'a Function,
    statements: Vec<(Phase, String)>,
    pub arguments: Vec<Argument>,
}

impl<'a> Lowering<'a> {
    pub fn new(api: &'a Api, function: &'a Function) -> Self {
        let mut lowering = Self { api, function, statements: Vec::new(), arguments: Vec::new() };
        for param in &function.params {
            lowering.lower(param);
        }
        for check in &function.checks {
            let refusal =
                format!("refuse_if({}, {}, {:?})?;", check.when, code(&check.code), check.doc);
            lowering.statements.push((Phase::Checks, refusal));
        }
        lowering.statements.sort_by_key(|(phase, _)| *phase);
        lowering
    }

    pub fn statements(&self) -> impl Iterator<Item = String> {
        self.statements.iter().map(|(_, statement)| statement.clone())
    }

    /// Whether the method receives anything whose validity Rust cannot vouch for.
    pub fn is_unsafe(&self) -> bool {
        self.function.params.iter().any(|param| {
            let ty = param.ty();
            let is_bytes = ty.base == "void" && ty.pointers == 1 && param.total.is_none();
            is_bytes || (!param.is_output() && (ty.pointers > 1 || self.holds_addresses(&ty.base)))
        })
    }

    /// The parameter's name in Rust. An output that would clash with an input gets `_out`.
    pub fn name_of(&self, param: &Member) -> String {
        let name = member_name(param.name());
        let namesakes = self.function.params.iter().filter(|p| member_name(p.name()) == name);
        if param.is_output() && namesakes.count() > 1 { name + "_out" } else { name }
    }

    fn lower(&mut self, param: &Member) {
        let (name, c_name) = (self.name_of(param), param.name());
        if param.dimensions {
            self.push(Phase::Dimensions, format!("dimensions({name}, {c_name:?})?;"));
        }
        let is_folded = |other: &Member| other.len.iter().chain(&other.total).any(|n| n == c_name);
        if self.function.params.iter().any(is_folded) {
            return;
        }
        let mut expression = name.clone();
        let ty = match param.ty().pointee() {
            None => self.value(param, &name),
            Some(to) if to.plain() == Some("void") => self.bytes(param, &name),
            Some(to) if param.is_output() => self.output(param, &name, &to),
            Some(to) if param.len.is_some() => self.array(param, &name, &to),
            Some(to) => self.reference(param, &name, &to),
        };
        if param.released {
            expression = format!("std::ptr::read({name})");
        }
        self.arguments.push(Argument { name, ty, expression });
    }

    fn value(&mut self, param: &Member, name: &str) -> String {
        let (ty, c_name) = (param.ty(), param.name());
        if let Some(object) = self.object(ty) {
            let borrow = format!("borrow::<{object}>(&{name}.0)");
            self.bind(Phase::Handles, param, borrow, "required_handle");
            return if param.released {
                object.to_owned()
            } else {
                nullable(param, format!("&{object}"))
            };
        }
        match self.api.find(&ty.base) {
            Some(Type::Handle(_)) if !param.optional => {
                self.push(Phase::Handles, format!("non_null_handle({name}.0, {c_name:?})?;"));
            }
            Some(Type::Enum(_) | Type::Flags(_)) => {
                self.push(Phase::Enums, format!("known({name}.is_known(), {c_name:?})?;"));
            }
            Some(Type::Callback(_)) => {
                if !param.optional {
                    self.bind(Phase::Pointers, param, name.to_owned(), "required");
                }
                return nullable(param, rust_type(ty));
            }
            _ if ty.base == "ur_bool_t" => {
                self.push(Phase::Enums, format!("let {name} = {name} != 0;"))
            }
            _ => {}
        }
        names::value_type(ty)
    }

    /// A `void*`: the answer to a query, or else memory that only the method understands.
    fn bytes(&mut self, param: &Member, name: &str) -> String {
        let Some(total) = self.sibling(&param.total) else {
            self.require(param, name);
            return rust_type(param.ty());
        };
        let Some(size) = self.sibling(&param.len) else {
            self.push(
                Phase::Pointers,
                format!("let {name} = InfoOut::unsized_at({name}, {total})?;"),
            );
            return "InfoOut<'_>".to_owned();
        };
        let code = code(param.mismatch.as_deref().unwrap_or("INVALID_SIZE"));
        self.push(Phase::Pointers, format!("let {name} = InfoOut::new({size}, {name}, {total})?;"));
        self.push(Phase::Lists, format!("{name}.refuse_empty_buffer({code})?;"));
        "InfoOut<'_>".to_owned()
    }

    fn output(&mut self, param: &Member, name: &str, to: &CType) -> String {
        let item = self.object(to).map_or_else(|| names::value_type(to), str::to_owned);
        let pointer =
            if item == rust_type(to) { name.to_owned() } else { format!("{name}.cast()") };
        if param.cleared {
            self.push(Phase::Clear, format!("clear({name});"));
        }
        let Some(len) = self.sibling(&param.len) else {
            self.bind(Phase::Pointers, param, format!("Out::<{item}>::new({pointer})"), "required");
            return nullable(param, format!("Out<'_, {item}>"));
        };
        let total = self.sibling(&param.total).unwrap_or_else(|| "std::ptr::null_mut()".to_owned());
        self.require(param, name);
        self.push(
            Phase::Arrays,
            format!("let {name} = OutList::<{item}>::new({len}, {pointer}, {total});"),
        );
        format!("OutList<'_, {item}>")
    }

    fn array(&mut self, param: &Member, name: &str, to: &CType) -> String {
        let c_name = param.name();
        let len = self.sibling(&param.len).unwrap_or_default();
        let len_is_shared = self.function.params.iter().filter(|p| p.len == param.len).count() > 1;
        if param.optional && len_is_shared {
            self.push(Phase::Arrays, format!("let {name} = optional_array({name}, {len});"));
            return format!("Option<&[{}]>", rust_type(to));
        }
        let mut phase = Phase::Arrays;
        let mut items = format!("array({name}, {len})");
        if let Some(mismatch) = &param.mismatch {
            phase = if self.function.wait_list_last { Phase::LateLists } else { Phase::Lists };
            items = format!("exact_array({name}, {len}, {}, {c_name:?})?", code(mismatch));
        } else if param.optional {
            self.push(
                Phase::Pointers,
                format!("if {len} != 0 {{ non_null({name}, {c_name:?})?; }}"),
            );
        } else {
            self.require(param, name);
        }
        let object = self.object(to);
        if let Some(object) = object {
            let code = code(param.mismatch.as_deref().unwrap_or("INVALID_NULL_HANDLE"));
            items = format!("borrow_all::<{object}, _>({items}, {code}, {c_name:?})?");
        }
        self.push(phase, format!("let {name} = {items};"));
        if let Some(checks) = self.field_checks(param, "item") {
            self.push(phase, format!("for item in {name} {{ {checks} }}"));
        }
        format!("&[{}]", object.map_or_else(|| rust_type(to), str::to_owned))
    }

    fn reference(&mut self, param: &Member, name: &str, to: &CType) -> String {
        if to.plain() == Some("char") {
            self.bind(Phase::Pointers, param, format!("string({name})"), "required");
            return nullable(param, "&CStr".to_owned());
        }
        self.bind(Phase::Pointers, param, format!("{name}.as_ref()"), "required");
        match self.field_checks(param, name) {
            Some(checks) if param.optional => {
                self.push(Phase::Enums, format!("if let Some({name}) = {name} {{ {checks} }}"));
            }
            Some(checks) => self.push(Phase::Enums, checks),
            None => {}
        }
        nullable(param, format!("&{}", rust_type(to)))
    }

    /// Refuses unknown values in the `checked` fields of the struct that `variable` refers to.
    fn field_checks(&self, param: &Member, variable: &str) -> Option<String> {
        let fields =
            self.api.find(&param.ty().base)?.members().iter().filter(|field| field.checked);
        let check = |field: &Member| {
            let path = format!("{}->{}", param.name(), field.name());
            format!("known({variable}.{}.is_known(), {path:?})?;", member_name(field.name()))
        };
        Some(fields.map(check).collect::<String>()).filter(|checks| !checks.is_empty())
    }

    /// Rebinds the parameter to the `Option` that `value` gives, unwrapped unless it is optional.
    fn bind(&mut self, phase: Phase, param: &Member, value: String, unwrap: &str) {
        let value =
            if param.optional { value } else { format!("{unwrap}({value}, {:?})?", param.name()) };
        self.push(phase, format!("let {} = {value};", self.name_of(param)));
    }

    fn require(&mut self, param: &Member, name: &str) {
        if !param.optional {
            self.push(Phase::Pointers, format!("non_null({name}, {:?})?;", param.name()));
        }
    }

    fn push(&mut self, phase: Phase, statement: String) {
        self.statements.push((phase, statement));
    }

    fn sibling(&self, name: &Option<String>) -> Option<String> {
        let sibling = self.function.params.iter().find(|p| Some(p.name()) == name.as_deref())?;
        Some(self.name_of(sibling))
    }

    /// The core object behind `ty`, if it is a handle that has one.
    fn object(&self, ty: &CType) -> Option<&'a str> {
        match self.api.find(ty.plain()?)? {
            Type::Handle(handle) => handle.object.as_deref(),
            _ => None,
        }
    }

    fn holds_addresses(&self, name: &str) -> bool {
        match self.api.find(name) {
            Some(Type::Handle(handle)) => handle.object.is_none(),
            Some(Type::Typedef(alias)) => alias.ty.base == "uintptr_t",
            Some(Type::Callback(_)) => true,
            Some(ty) => ty.members().iter().map(Member::ty).any(|field| {
                field.pointers > 0
                    || self.object(field).is_some()
                    || self.holds_addresses(&field.base)
            }),
            None => false,
        }
    }
}

fn nullable(param: &Member, ty: String) -> String {
    if param.optional { format!("Option<{ty}>") } else { ty }
}

fn code(name: &str) -> String {
    format!("ResultCode::ERROR_{name}")
}
