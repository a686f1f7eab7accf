// Writes the target tables of this directory from LLVM's AMDGPU back end. Run it through ./regenerate.
//
// LLVM installs no target headers, so operand names, operand types and TSFlags reach us as bare numbers that move
// between releases. The lists below name them for LLVM 22, and calibrate() stops the run if they no longer fit.

#include "llvm/CodeGen/TargetInstrInfo.h"
#include "llvm/CodeGen/TargetRegisterInfo.h"
#include "llvm/CodeGen/TargetSubtargetInfo.h"
#include "llvm/IR/Module.h"
#include "llvm/MC/MCCodeEmitter.h"
#include "llvm/MC/MCContext.h"
#include "llvm/MC/MCDisassembler/MCDisassembler.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Target/TargetMachine.h"
#include <fstream>
#include <iostream>
#include <map>
#include <regex>
#include <set>
#include <sstream>

using namespace llvm;
using std::string;
using Words = std::vector<string>;

extern "C" void LLVMInitializeAMDGPUTargetInfo(), LLVMInitializeAMDGPUTargetMC(), LLVMInitializeAMDGPUTarget(),
    LLVMInitializeAMDGPUDisassembler();

namespace llvm {
struct SIInstrInfo {
  int pseudoToMCOpcode(int) const;
};
namespace AMDGPU {
enum class OpName : uint8_t;
OpName getOperandIdxName(uint16_t, int16_t);
int getCommuteRev(uint16_t), getCommuteOrig(uint16_t), getVOPe32(uint16_t), getVOPe64(uint16_t);
int getMFMAEarlyClobberOp(uint16_t);
} // namespace AMDGPU
} // namespace llvm

static Words words(const string &Text) {
  std::istringstream In(Text);
  return {std::istream_iterator<string>(In), {}};
}

// In each list the position is LLVM's number, and "-" is something we do not use.
static const Words OperandNames = words(
    "vdst src0 vdata vaddr srsrc soffset offset cpol vdata_in swz saddr addr data0 gds addr_in data1 waitvdst waitvsrc "
    "attr attrchan offset0 offset1 vdst_in tgt src1 src2 src3 vm compr en src0_modifiers clamp omod op_sel round dst "
    "callee mask fpdiff exec - - - src idx val data orig_exec sdst simm16 sdata sbase sdst_in imm format vaddr0 vaddr1 "
    "vaddr2 vaddr3 r128 old dpp_ctrl row_mask bank_mask bound_ctrl src1_modifiers dst_sel dst_unused src0_sel src1_sel "
    "src2_modifiers bitop3 byte_sel scale_sel op_sel_hi neg_lo neg_hi waitexp high cbsz blgp abid scale_src0 "
    "scale_src1 src0_out fi vdst1");
static const Words OperandTypes = words(
    "unknown imm reg unknown label unknown unknown unknown unknown unknown unknown unknown imm "
    "any.I32 any.I64 any.I16 any.F32 any.F64 any.Bf16 any.F16 any.V2Bf16 any.V2F16 any.V2F16Splat any.V2I16 "
    "literal.V2F16 any.V2I32 any.V2F32 inline.I16 inline.I32 inline.I64 inline.Bf16 inline.F16 inline.F32 inline.F64 "
    "inline.V2I16 inline.V2Bf16 inline.V2F16 imm k.I32 k.I16 k.F64 inline.I32 inline.F32 inline.F64 imm mods reg");
static const Words McFlags = words(
    "GENERIC VARIADIC - - META RETURN - CALL BARRIER TERMINATOR BRANCH INDIRECT_BRANCH COMPARE MOVE_IMM MOVE_REG - - - "
    "- MAY_LOAD MAY_STORE MAY_RAISE_FP_EXCEPTION - - SIDE_EFFECTS COMMUTABLE CONVERTIBLE_TO_3_ADDR CUSTOM_INSERTER - "
    "REMATERIALIZABLE - - - - - - CONVERGENT - TRAP");
static const Words TsFlags = words(
    "SALU VALU SOP1 SOP2 SOPC SOPK SOPP VOP1 VOP2 VOPC VOP3 - VOP3P VINTRP SDWA DPP TRANS MUBUF MTBUF SMRD MIMG MIMG "
    "MIMG EXP FLAT DS SPILL - LDSDIR VINTERP - - - - - WQM DISABLE_WQM - - SCALAR_STORE FIXED_SIZE - VOP3_OPSEL - - "
    "FP_CLAMP INT_CLAMP CLAMP_LO CLAMP_HI PACKED D16_BUF FLAT_GLOBAL FP_DP_ROUNDING FP_ATOMIC MAI DOT FLAT_SCRATCH "
    "ATOMIC_NO_RET ATOMIC_RET WMMA TIED_SOURCE_NOT_READ NEVER_UNIFORM GWS SWMMAC");

// One subtarget for each way that LLVM resolves operand classes, in the order of Subtarget::class_mode.
static const Words ClassModes = words("gfx900 gfx1100 gfx90a gfx1250");

struct Processor {
  string Name;
  const TargetSubtargetInfo *Info;
  MCCodeEmitter *Emitter;
  // Null before gfx8, which LLVM cannot disassemble.
  MCDisassembler *Disassembler;
};

static Processor processor(const string &Cpu) {
  static LLVMContext Context;
  static Module Holder("m", Context);
  Triple Amdgcn("amdgcn--");
  string Error;
  auto *Machine = TargetRegistry::lookupTarget(Amdgcn, Error)->createTargetMachine(Amdgcn, Cpu, "", {}, {});
  auto *Type = FunctionType::get(Type::getVoidTy(Context), false);
  auto *Info = Machine->getSubtargetImpl(*Function::Create(Type, Function::ExternalLinkage, "f", Holder));
  auto *Mc = new MCContext(Amdgcn, Machine->getMCAsmInfo(), Machine->getMCRegisterInfo(), Info);
  return {Cpu, Info, Machine->getTarget().createMCCodeEmitter(*Machine->getMCInstrInfo(), *Mc),
          Info->checkFeatures("+gfx8-insts") ? Machine->getTarget().createMCDisassembler(*Info, *Mc) : nullptr};
}

static string nameOf(const Words &Names, unsigned Number) { return Number < Names.size() ? Names[Number] : "-"; }

static string flagNames(const Words &Names, uint64_t Bits) {
  string Text;
  for (unsigned Bit = 0; Bit < 64; Bit++)
    if (Bits >> Bit & 1 && nameOf(Names, Bit) != "-")
      Text += " " + Names[Bit];
  return Text;
}

// NAME:TYPE:CLASSES:CONSTRAINT, with one class if all modes agree.
static string operandText(const std::vector<const TargetSubtargetInfo *> &Modes, unsigned Opcode, unsigned Index) {
  const MCInstrDesc &Desc = Modes[0]->getInstrInfo()->get(Opcode);
  const MCOperandInfo &Operand = Desc.operands()[Index];
  Words Classes;
  for (auto *Mode : Modes) {
    int Id = Mode->getInstrInfo()->getOpRegClassID(Operand);
    auto *Registers = Mode->getRegisterInfo();
    Classes.push_back(Id < 0 ? "-" : Registers->getRegClassName(Registers->getRegClass(Id)));
  }
  if (all_equal(Classes))
    Classes.resize(1);
  int Tie = Desc.getOperandConstraint(Index, MCOI::TIED_TO);
  bool Early = Desc.getOperandConstraint(Index, MCOI::EARLY_CLOBBER) >= 0;
  return nameOf(OperandNames, unsigned(AMDGPU::getOperandIdxName(Opcode, Index))) + ":" +
         OperandTypes.at(Operand.OperandType) + ":" + join(Classes, ",") + ":" +
         (Tie >= 0 ? std::to_string(Tie) : Early ? "early" : "-");
}

// Gives equal rows one number and writes each once.
class Pool {
  std::map<string, unsigned> Numbers;
  std::ofstream Out;

public:
  Pool(const string &Path, const string &Heading) : Out(Path) { Out << "# " << Heading << "\n"; }
  unsigned operator()(const string &Row) {
    auto [Entry, IsNew] = Numbers.emplace(Row, Numbers.size());
    if (IsNew)
      Out << Entry->second << Row << "\n";
    return Entry->second;
  }
};

static void calibrate(const string &Name, const string &Operands, const string &Flags) {
  static const std::map<string, Words> Expected = {
      {"V_ADD_F32_e64", words("src1_modifiers:mods src1:any.F32 omod:imm VOP3 FP_CLAMP COMMUTABLE")},
      {"V_PK_ADD_F16", words("src0:any.V2F16 neg_hi:imm VOP3P PACKED CLAMP_HI")},
      {"SCRATCH_LOAD_DWORD_SADDR", words("saddr:reg cpol:imm FLAT_SCRATCH MAY_LOAD")},
      {"V_MFMA_F32_4X4X1F32_e64", words("src2:inline.F32 abid:imm MAI CONVERGENT")},
      {"V_FMAAK_F32", words("imm:k.I32 VOP2")}};
  if (auto Entry = Expected.find(Name); Entry != Expected.end())
    for (auto &Word : Entry->second)
      if ((Operands + Flags).find(" " + Word) == string::npos) {
        std::cerr << "error: " << Name << " lacks " << Word << "; update the lists at the top of dump.cpp\n";
        exit(1);
      }
}

// An opcode's name without the parts that differ between two spellings of one encoding.
static string plainName(const MCInstrInfo &Instrs, unsigned Opcode) {
  static const std::regex Spelling("_(t16|fake16|opsel|LEGACY|e32|e64|vi|gfx[0-9a]+)");
  return std::regex_replace(Instrs.getName(Opcode).str(), Spelling, "");
}

// The first VGPR of a class, or failing that its first AGPR or SGPR.
static MCOperand sampleOperand(const TargetRegisterInfo &Registers, int ClassId) {
  static std::map<int, MCOperand> Samples;
  auto [Sample, IsNew] = Samples.emplace(ClassId, MCOperand::createImm(0));
  if (IsNew)
    for (StringRef First : {"SGPR0", "AGPR0", "VGPR0"})
      for (auto Reg : reverse(*Registers.getRegClass(ClassId)))
        if (StringRef(Registers.getName(Reg)).starts_with(First))
          Sample->second = MCOperand::createReg(Reg);
  return Sample->second;
}

// Whether the processor's disassembler gives back this real opcode from its own encoding.
static bool decodes(const Processor &Cpu, unsigned Real) {
  auto &Instrs = *Cpu.Info->getInstrInfo();
  MCInst Written, Read;
  Written.setOpcode(Real);
  for (auto &Operand : Instrs.get(Real).operands()) {
    int Id = Instrs.getOpRegClassID(Operand);
    Written.addOperand(Id < 0 ? MCOperand::createImm(0) : sampleOperand(*Cpu.Info->getRegisterInfo(), Id));
  }
  SmallString<32> Bytes;
  SmallVector<MCFixup> Fixups;
  uint64_t Size;
  Cpu.Emitter->encodeInstruction(Written, Bytes, Fixups, *Cpu.Info);
  return Cpu.Disassembler->getInstruction(Read, Size, arrayRefFromStringRef(Bytes), 0, nulls()) &&
         (Read.getOpcode() == Real || plainName(Instrs, Read.getOpcode()) == plainName(Instrs, Real));
}

// Whether an opcode that LLVM maps to no encoding becomes another instruction. The rest are forms that TableGen
// makes for every operation, such as the SDWA form of one that only gfx6 has, and no processor can run them.
static bool isExpanded(const MCInstrInfo &Instrs, unsigned Opcode) {
  static const std::regex Format(" (VOP[123C]|VOP3P|SDWA|DPP|MUBUF|MTBUF|FLAT|DS)\\b"),
      Lowered("^(?!V_).*_t16.*|^V_FMA_MIX_.*_t16|.*_PSEUDO(_e64)?|.*_(indirect|INDIRECT|INACTIVE)_.*|^SI_.*");
  return !std::regex_search(flagNames(TsFlags, Instrs.get(Opcode).TSFlags), Format) ||
         std::regex_match(Instrs.getName(Opcode).str(), Lowered);
}

// A digit for each processor that says whether it has the opcode.
//
// LLVM maps a pseudo opcode to an encoding for a whole generation; only the assembler and the disassembler know which
// processors of it have the feature. So where some of them decode an encoding, those that do not lack it.
static string availability(const std::vector<Processor> &Cpus, unsigned Opcode) {
  std::vector<int> Reals;
  std::vector<bool> Fails;
  std::set<int> Decoded;
  for (auto &Cpu : Cpus) {
    int Real = reinterpret_cast<const SIInstrInfo *>(Cpu.Info->getInstrInfo())->pseudoToMCOpcode(Opcode);
    if (unsigned(Real) == Opcode && !isExpanded(*Cpu.Info->getInstrInfo(), Opcode))
      Real = -1;
    bool CanAsk = Real >= 0 && unsigned(Real) != Opcode && Cpu.Disassembler;
    Reals.push_back(Real);
    Fails.push_back(CanAsk && !decodes(Cpu, Real));
    if (CanAsk && !Fails.back())
      Decoded.insert(Real);
  }
  string Digits;
  for (size_t Index = 0; Index < Cpus.size(); Index++)
    Digits += Reals[Index] < 0 || (Fails[Index] && Decoded.count(Reals[Index])) ? "0" : "1";
  return Digits;
}

// The opcode to ask in place of this one. A 16-bit opcode from gfx11 on keeps a plain form that has no encoding, and
// would pass for a pseudo that exists everywhere. Older releases used it where they now use the fake16 form.
static unsigned encodedForm(const Processor &Cpu, const std::map<string, unsigned> &Numbers, unsigned Opcode) {
  auto *Instrs = Cpu.Info->getInstrInfo();
  string Name = Instrs->getName(Opcode).str();
  size_t Suffix = Name.rfind("_e");
  if (Suffix == string::npos || reinterpret_cast<const SIInstrInfo *>(Instrs)->pseudoToMCOpcode(Opcode) != int(Opcode))
    return Opcode;
  auto Fake = Numbers.find(Name.insert(Suffix, "_fake16"));
  return Fake == Numbers.end() ? Opcode : Fake->second;
}

static void writeOpcodes(const std::vector<Processor> &Cpus) {
  std::vector<const TargetSubtargetInfo *> Modes;
  for (auto &Cpu : ClassModes)
    Modes.push_back(processor(Cpu).Info);
  auto *Instrs = Modes[0]->getInstrInfo();
  auto *Registers = Modes[0]->getRegisterInfo();
  // Image instructions have no pseudo form: MIR names their encodings.
  auto IsInMir = [&](int Opcode) {
    return Opcode >= 0 && unsigned(Opcode) < Instrs->getNumOpcodes() &&
           (Instrs->get(Opcode).isPseudo() || Instrs->getName(Opcode).starts_with("IMAGE_"));
  };
  std::map<string, unsigned> Numbers;
  for (unsigned Opcode = 0; Opcode < Instrs->getNumOpcodes(); Opcode++)
    Numbers[Instrs->getName(Opcode).str()] = Opcode;
  Pool Signatures("operands.txt", "number, defs, then NAME:TYPE:CLASSES:TIE for each operand");
  Pool Traits("traits.txt", "number, size in bytes, flags, +implicit defs, -implicit uses");
  Pool Availability("availability.txt", "number, then one digit for each line of processors.txt");
  std::ofstream Out("opcodes.txt");
  Out << "# name, rows of operands.txt, traits.txt and availability.txt, partner opcodes\n";
  for (unsigned Opcode = 0; Opcode < Instrs->getNumOpcodes(); Opcode++) {
    if (!IsInMir(Opcode))
      continue;
    const MCInstrDesc &Desc = Instrs->get(Opcode);
    string Name = Instrs->getName(Opcode).str(), Operands = " " + std::to_string(Desc.getNumDefs());
    for (unsigned Index = 0; Index < Desc.getNumOperands(); Index++)
      Operands += " " + operandText(Modes, Opcode, Index);
    string Flags =
        " " + std::to_string(Desc.getSize()) + flagNames(McFlags, Desc.Flags) + flagNames(TsFlags, Desc.TSFlags);
    for (auto Reg : Desc.implicit_defs())
      Flags += " +" + StringRef(Registers->getName(Reg)).upper();
    for (auto Reg : Desc.implicit_uses())
      Flags += " -" + StringRef(Registers->getName(Reg)).upper();
    calibrate(Name, Operands, Flags);
    Out << Name << " " << Signatures(Operands) << " " << Traits(Flags) << " "
        << Availability(" " + availability(Cpus, encodedForm(Cpus[0], Numbers, Opcode)));
    for (auto [Kind, Partner] : {std::pair{"e32", AMDGPU::getVOPe32(Opcode)},
                                 {"e64", AMDGPU::getVOPe64(Opcode)},
                                 {"swap", AMDGPU::getCommuteRev(Opcode)},
                                 {"swap", AMDGPU::getCommuteOrig(Opcode)},
                                 {"untied", AMDGPU::getMFMAEarlyClobberOp(Opcode)}})
      if (IsInMir(Partner))
        Out << " " << Kind << "=" << Instrs->getName(Partner).str();
    Out << "\n";
  }
}

// The members of a class, as BANK:FIRST:COUNT:STEP in 16-bit units or as the name of a special register.
static string memberText(const TargetRegisterInfo &Registers, const TargetRegisterClass &Class) {
  std::map<string, std::vector<unsigned>> Banks;
  string Text;
  for (auto Reg : Class) {
    StringRef Name = Registers.getName(Reg);
    StringRef Bank = Name.take_front(4), Rest = Name.drop_front(Bank.size());
    unsigned Index;
    if (is_contained(words("SGPR VGPR AGPR TTMP"), Bank) && !Rest.consumeInteger(10, Index))
      Banks[Bank.str()].push_back(2 * Index + (Rest == "_HI16"));
    else
      Text += " " + Name.upper();
  }
  for (auto &[Bank, Units] : Banks) {
    sort(Units);
    for (size_t First = 0, End; First < Units.size(); First = End) {
      unsigned Step = First + 1 < Units.size() ? Units[First + 1] - Units[First] : 1;
      for (End = First + 1; End < Units.size() && Units[End] - Units[End - 1] == Step;)
        End++;
      Text += " " + Bank + ":" + std::to_string(Units[First]) + ":" + std::to_string(End - First) + ":" +
              std::to_string(Step);
    }
  }
  return Text;
}

static void writeClasses(const TargetRegisterInfo &Registers) {
  std::ofstream Out("classes.txt");
  Out << "# name, bits, allocatable, members\n";
  for (auto *Class : Registers.regclasses()) {
    StringRef Name = Registers.getRegClassName(Class);
    if (!Name.contains("_with_") && !Name.contains("_and_"))
      Out << Name.str() << " " << unsigned(Registers.getRegSizeInBits(*Class)) << " " << Class->isAllocatable()
          << memberText(Registers, *Class) << "\n";
  }
}

static void writeProcessors(const std::vector<Processor> &Cpus) {
  std::ofstream Out("processors.txt");
  Out << "# name, features\n";
  for (auto &Cpu : Cpus) {
    Out << Cpu.Name;
    for (auto &Feature : Cpu.Info->getEnabledProcessorFeatures())
      Out << " " << Feature.Key;
    Out << "\n";
  }
}

int main() {
  LLVMInitializeAMDGPUTargetInfo();
  LLVMInitializeAMDGPUTargetMC();
  LLVMInitializeAMDGPUTarget();
  LLVMInitializeAMDGPUDisassembler();
  auto *Any = processor(ClassModes[0]).Info;
  std::vector<Processor> Cpus;
  for (auto &Cpu : Any->getAllProcessorDescriptions())
    Cpus.push_back(processor(Cpu.Key));
  writeProcessors(Cpus);
  writeClasses(*Any->getRegisterInfo());
  writeOpcodes(Cpus);
}
