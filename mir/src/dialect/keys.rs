//! Which releases know which YAML keys. llc refuses a key that it does not know.

use crate::Release;

/// The first release of each key that is newer than LLVM 13.
fn first_release(key: &str) -> u32 {
    match key {
        "failsVerification" | "tracksDebugUserValues" => 14,
        "callsEHReturn"
        | "callsUnwindInit"
        | "hasEHCatchret"
        | "hasEHScopes"
        | "hasEHFunclets"
        | "functionContext"
        | "gdsSize"
        | "wwmReservedRegs"
        | "vgprForAGPRCopy"
        | "bytesInStackArgArea"
        | "returnsVoid"
        | "LDSKernelId" => 15,
        "debugInstrRef" => 16,
        "isOutlined"
        | "entry_values"
        | "psInputAddr"
        | "psInputEnable"
        | "sgprForEXECCopy"
        | "longBranchReservedReg" => 17,
        "isChainFunction" => 18,
        "isCalleeSavedInfoValid" => 19,
        "isSSA"
        | "flags"
        | "spillPhysVGPRs"
        | "hasInitWholeWave"
        | "maxMemoryClusterDWords"
        | "calledGlobals" => 20,
        "hasEHContTarget" | "dynamicVGPRBlockSize" | "scratchReservedForDynamicVGPRs" => 21,
        "isWholeWaveFunction"
        | "numWaveDispatchSGPRs"
        | "numWaveDispatchVGPRs"
        | "numKernargPreloadSGPRs"
        | "firstKernArgPreloadReg" => 22,
        _ => 0,
    }
}

pub(crate) fn exists(key: &str, release: Release) -> bool {
    release.major() >= first_release(key)
}

/// Whether a key that the model does not interpret has the value that llc assumes without it.
pub(crate) fn is_default(key: &str, value: &str) -> bool {
    let default = match key {
        "exposesReturnsTwice"
        | "legalized"
        | "regBankSelected"
        | "selected"
        | "failedISel"
        | "hasWinCFI"
        | "callsEHReturn"
        | "callsUnwindInit"
        | "hasEHCatchret"
        | "hasEHContTarget"
        | "hasEHScopes"
        | "hasEHFunclets"
        | "isOutlined"
        | "debugInstrRef"
        | "failsVerification"
        | "tracksDebugUserValues"
        | "hasStackMap"
        | "hasPatchPoint"
        | "hasOpaqueSPAdjustment"
        | "hasVAStart"
        | "hasMustTailInVarArgFunc"
        | "noSignedZerosFPMath"
        | "memoryBound"
        | "waveLimiter"
        | "isImmutable"
        | "isAliased" => "false",
        "offsetAdjustment"
        | "cvBytesOfCalleeSavedRegisters"
        | "explicitKernArgSize"
        | "ldsSize"
        | "gdsSize"
        | "numWaveDispatchSGPRs"
        | "numWaveDispatchVGPRs"
        | "bytesInStackArgArea"
        | "psInputAddr"
        | "psInputEnable"
        | "highBitsOf32BitAddress"
        | "dynamicVGPRBlockSize"
        | "scratchReservedForDynamicVGPRs"
        | "numKernargPreloadSGPRs" => "0",
        "alignment" | "maxKernArgAlign" | "dynLDSAlign" => "1",
        "maxMemoryClusterDWords" => "8",
        "callee-saved-restored" => "true",
        _ => return false,
    };
    value == default
}
