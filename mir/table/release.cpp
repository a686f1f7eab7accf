// Lists what one release of LLVM has, for ./compare-releases: its opcodes with their numbers of explicit
// operands, and its register classes. The processors named on the command line are listed if it knows them.

#include "llvm/Config/llvm-config.h"
#include "llvm/MC/MCInstrInfo.h"
#include "llvm/MC/MCRegisterInfo.h"
#include "llvm/MC/MCSubtargetInfo.h"
#if LLVM_VERSION_MAJOR >= 14
#include "llvm/MC/TargetRegistry.h"
#else
#include "llvm/Support/TargetRegistry.h"
#endif
#include <iostream>

using namespace llvm;

extern "C" void LLVMInitializeAMDGPUTargetInfo(), LLVMInitializeAMDGPUTargetMC();

int main(int Count, char **Processors) {
  LLVMInitializeAMDGPUTargetInfo();
  LLVMInitializeAMDGPUTargetMC();
#if LLVM_VERSION_MAJOR >= 22
  Triple Name("amdgcn");
#else
  std::string Name("amdgcn");
#endif
  std::string Error;
  const Target *Amdgcn = TargetRegistry::lookupTarget(Name, Error);
  const MCSubtargetInfo *Subtarget = Amdgcn->createMCSubtargetInfo(Name, "", "");
  for (int Index = 1; Index < Count; Index++)
    if (Subtarget->isCPUStringValid(Processors[Index]))
      std::cout << Processors[Index] << " 0\n";
  const MCRegisterInfo *Registers = Amdgcn->createMCRegInfo(Name);
  for (auto &Class : Registers->regclasses())
    if (StringRef Text = Registers->getRegClassName(&Class); !Text.contains("_with_") && !Text.contains("_and_"))
      std::cout << Text.lower() << " 0\n";
  const MCInstrInfo *Instrs = Amdgcn->createMCInstrInfo();
  for (unsigned Opcode = 0; Opcode < Instrs->getNumOpcodes(); Opcode++)
    std::cout << Instrs->getName(Opcode).str() << " " << Instrs->get(Opcode).getNumOperands() << "\n";
}
