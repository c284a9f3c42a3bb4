//! What the driver reads from SPIR-V: all but the code, which the simulator has by name.

use std::collections::{BTreeMap, BTreeSet};

use rspirv::binary::Assemble;
use rspirv::dr::{self, Instruction, Operand};
use rspirv::spirv::{Decoration, ExecutionMode, LinkageType, Op, StorageClass};

const NATIVE_MAGIC: &[u8; 8] = b"ZE TEST\0";

#[derive(Clone, Copy)]
pub enum Parameter {
    Value(usize),
    Pointer,
    Local,
}

#[derive(Clone)]
pub struct Signature {
    pub parameters: Vec<Parameter>,
    pub required_group: Option<[u32; 3]>,
}

/// One or more modules, linked.
#[derive(Default)]
pub struct Image {
    /// Each module, specialized, after its length.
    words: Vec<u32>,
    pub kernels: BTreeMap<String, Signature>,
    /// Each variable's first value.
    pub variables: BTreeMap<String, Vec<u8>>,
    pub constants: BTreeMap<u32, u64>,
    pub exports: BTreeSet<String>,
    pub imports: BTreeSet<String>,
}

struct Reader<'a>(&'a dr::Module);

impl Image {
    /// Links a module in, once `specialize` has been shown the bytes of each constant.
    pub fn add(
        &mut self,
        code: &[u8],
        mut specialize: impl FnMut(u32, &mut [u8]),
    ) -> Result<(), String> {
        let mut module = dr::load_bytes(code).map_err(|error| format!("error: {error}"))?;
        let ids: BTreeMap<_, _> = Reader(&module)
            .decorations(Decoration::SpecId)
            .map(|(target, rest)| (target, rest[0].unwrap_literal_bit32()))
            .collect();
        for index in 0..module.types_global_values.len() {
            let constant = &module.types_global_values[index];
            let Some(&id) = constant.result_id.and_then(|result| ids.get(&result)) else {
                continue;
            };
            let mut bytes = Reader(&module).bytes(constant);
            specialize(id, &mut bytes);
            bytes.resize(8, 0);
            let value = bytemuck::pod_read_unaligned(&bytes);
            self.constants.insert(id, value);
            let constant = &mut module.types_global_values[index];
            match constant.operands.first_mut() {
                Some(Operand::LiteralBit64(old)) => *old = value,
                Some(old) => *old = Operand::LiteralBit32(value as u32),
                None => {
                    let op = if value == 0 { Op::SpecConstantFalse } else { Op::SpecConstantTrue };
                    *constant =
                        Instruction::new(op, constant.result_type, constant.result_id, vec![]);
                }
            }
        }
        self.read(&Reader(&module))?;
        let words = module.assemble();
        self.words.push(words.len() as u32);
        self.words.extend(words);
        Ok(())
    }

    fn read(&mut self, reader: &Reader<'_>) -> Result<(), String> {
        let module = reader.0;
        for entry in &module.entry_points {
            let name = entry.operands[2].unwrap_literal_string();
            let signature = reader.signature(entry.operands[1].unwrap_id_ref());
            let signature = signature.ok_or_else(|| format!("error: kernel {name} has no body"))?;
            if self.kernels.insert(name.into(), signature).is_some() {
                return Err(format!("error: kernel {name} is defined twice"));
            }
        }
        for (target, rest) in reader.decorations(Decoration::LinkageAttributes) {
            let name = rest[0].unwrap_literal_string();
            if rest[1].unwrap_linkage_type() != LinkageType::Import {
                self.exports.insert(name.into());
                let variable =
                    reader.find(target).filter(|found| found.class.opcode == Op::Variable);
                self.variables
                    .extend(variable.map(|variable| (name.into(), reader.bytes(variable))));
            } else if !name.starts_with("__spirv_") {
                self.imports.insert(name.into());
            }
        }
        self.imports.retain(|name| !self.exports.contains(name));
        Ok(())
    }

    pub fn to_native(&self) -> Vec<u8> {
        [NATIVE_MAGIC, bytemuck::cast_slice(&self.words)].concat()
    }

    pub fn from_native(binary: &[u8]) -> Option<Self> {
        let words: Vec<u32> = bytemuck::pod_collect_to_vec(binary.strip_prefix(NATIVE_MAGIC)?);
        let (mut image, mut rest) = (Self::default(), &words[..]);
        while let Some(&length) = rest.split_off_first() {
            image.add(bytemuck::cast_slice(rest.split_off(..length as usize)?), |_, _| ()).ok()?;
        }
        Some(image)
    }
}

impl Reader<'_> {
    fn find(&self, id: u32) -> Option<&Instruction> {
        self.0.types_global_values.iter().find(|found| found.result_id == Some(id))
    }

    fn operand(&self, of: &Instruction, index: usize) -> &Instruction {
        self.find(of.operands[index].unwrap_id_ref()).expect("an operand is undefined")
    }

    fn type_of(&self, value: &Instruction) -> &Instruction {
        value.result_type.and_then(|id| self.find(id)).expect("a type is undefined")
    }

    /// Each decorated id, with the decoration's operands.
    fn decorations(&self, wanted: Decoration) -> impl Iterator<Item = (u32, &[Operand])> {
        self.0.annotations.iter().filter_map(move |annotation| match &annotation.operands[..] {
            [Operand::IdRef(target), Operand::Decoration(found), rest @ ..] if *found == wanted => {
                Some((*target, rest))
            }
            _ => None,
        })
    }

    /// A type's size and alignment.
    fn layout(&self, of: &Instruction) -> (usize, usize) {
        let number = |of: &Instruction, index: usize| match of.operands[index] {
            Operand::LiteralBit64(value) => value as usize,
            ref other => other.unwrap_literal_bit32() as usize,
        };
        let element = |index| self.layout(self.operand(of, index));
        let size = match of.class.opcode {
            Op::TypeBool => 1,
            Op::TypeInt | Op::TypeFloat => number(of, 0) / 8,
            Op::TypeVector => element(0).0 * number(of, 1).next_power_of_two(),
            Op::TypeArray => return (element(0).0 * number(self.operand(of, 1), 0), element(0).1),
            Op::TypeStruct => {
                let add = |(end, most): (usize, usize), (size, align)| {
                    (end.next_multiple_of(align) + size, most.max(align))
                };
                let (end, align) = (0..of.operands.len()).map(element).fold((0, 1), add);
                return (end.next_multiple_of(align), align);
            }
            _ => size_of::<usize>(),
        };
        (size, size)
    }

    /// A constant's value, or a variable's first one.
    fn bytes(&self, value: &Instruction) -> Vec<u8> {
        let mut its_type = self.type_of(value);
        let mut bytes = Vec::new();
        if value.class.opcode == Op::Variable {
            its_type = self.operand(its_type, 1);
        }
        for (index, operand) in value.operands.iter().enumerate() {
            match *operand {
                Operand::LiteralBit32(bits) => bytes.extend(bits.to_le_bytes()),
                Operand::LiteralBit64(bits) => bytes.extend(bits.to_le_bytes()),
                Operand::IdRef(_) => {
                    let part = self.operand(value, index);
                    bytes
                        .resize(bytes.len().next_multiple_of(self.layout(self.type_of(part)).1), 0);
                    bytes.extend(self.bytes(part));
                }
                _ => {}
            }
        }
        if matches!(value.class.opcode, Op::ConstantTrue | Op::SpecConstantTrue) {
            bytes.push(1);
        }
        bytes.resize(self.layout(its_type).0, 0);
        bytes
    }

    fn signature(&self, id: u32) -> Option<Signature> {
        let function = self.0.functions.iter().find(|function| function.def_id() == Some(id))?;
        let parameter = |parameter| {
            let its_type = self.type_of(parameter);
            match its_type.operands.first() {
                Some(Operand::StorageClass(StorageClass::Workgroup)) => Parameter::Local,
                Some(Operand::StorageClass(StorageClass::Function)) => {
                    Parameter::Value(self.layout(self.operand(its_type, 1)).0)
                }
                Some(Operand::StorageClass(_)) => Parameter::Pointer,
                _ => Parameter::Value(self.layout(its_type).0),
            }
        };
        let required_group =
            self.0.execution_modes.iter().find_map(|mode| match &mode.operands[..] {
                [
                    Operand::IdRef(target),
                    Operand::ExecutionMode(ExecutionMode::LocalSize),
                    x,
                    y,
                    z,
                ] if *target == id => Some([x, y, z].map(Operand::unwrap_literal_bit32)),
                _ => None,
            });
        Some(Signature {
            parameters: function.parameters.iter().map(parameter).collect(),
            required_group,
        })
    }
}
