use laneproof_mir::{Function, ParseOptions};

use crate::{
    Counterexample, Discrepancy, Ending, Options, RunOptions, WaveState, Word, find_difference, run,
};

fn function(body: &str) -> Function {
    let lines: String = body
        .lines()
        .map(|line| {
            format!(
                "  {}{}\n",
                if line.trim().starts_with("bb.") {
                    ""
                } else {
                    "  "
                },
                line.trim()
            )
        })
        .collect();
    let text = format!("---\nname: f\nbody: |\n  bb.0:\n{lines}...\n");
    let mut options = ParseOptions::default();
    options.cpu = Some("gfx900".to_owned());
    laneproof_mir::parse(&text, &options)
        .unwrap()
        .functions
        .remove(0)
}

/// What the interpreter finds once `old` in `body` is replaced by `new`, with the output.
fn change(body: &str, old: &str, new: &str) -> (Option<Counterexample>, Function) {
    assert!(body.contains(old));
    let (before, after) = (function(body), function(&body.replace(old, new)));
    let options = Options {
        states: 32,
        ..Options::default()
    };
    (
        find_difference(&before, &after, &options, &[]).unwrap(),
        after,
    )
}

#[test]
fn the_sign_of_a_zero_is_free_only_under_nsz() {
    let body =
        "%0:vgpr_32 = nsz V_MUL_F32_e64 0, 0, 0, $vgpr0, 0, 0, implicit $mode, implicit $exec
        S_ENDPGM 0, implicit %0";
    assert!(change(body, "0, $vgpr0", "1, $vgpr0").0.is_none());
    assert!(
        change(&body.replace("nsz ", ""), "0, $vgpr0", "1, $vgpr0")
            .0
            .is_some()
    );
}

#[test]
fn a_result_that_may_depend_on_undefined_bits_is_not_compared() {
    // No filling that is tried makes the two equal, but the output's does.
    let body = "undef %0.sub0:vreg_64 = V_MOV_B32_e32 7, implicit $exec
        undef %1.sub0:vreg_64 = V_MOV_B32_e32 7, implicit $exec
        %1.sub1:vreg_64 = V_MOV_B32_e32 123456, implicit $exec
        %0.sub1:vreg_64 = IMPLICIT_DEF
        %2:sreg_64 = V_CMP_EQ_U64_e64 %0, %1, implicit $exec
        S_ENDPGM 0, implicit %2";
    assert!(
        change(body, "IMPLICIT_DEF", "V_MOV_B32_e32 123456, implicit $exec")
            .0
            .is_none()
    );
}

#[test]
fn the_defined_half_of_a_partly_defined_result_is_compared() {
    let body = "undef %0.sub0:vreg_64 = COPY $vgpr0
        %1:vreg_64 = V_LSHLREV_B64_e64 3, %0, implicit $exec
        S_ENDPGM 0, implicit %1";
    assert_eq!(
        change(body, "3, %0", "4, %0").0.unwrap().register,
        "%1.sub0"
    );
}

#[test]
fn an_opaque_opcode_refutes_only_a_wrong_operand() {
    let body = "%0:vgpr_32 = V_CUBEID_F32_e64 0, $vgpr0, 0, $vgpr1, 0, $vgpr2, 0, 0, implicit $mode, implicit $exec
        S_ENDPGM 0, implicit %0";
    assert!(change(body, "$vgpr2", "$vgpr3").0.unwrap().involves_opaque);
    assert!(change(body, "CUBEID", "CUBEMA").0.is_none());
    assert!(
        change(body, "$vgpr0, 0, $vgpr1", "$vgpr1, 0, $vgpr0")
            .0
            .is_none()
    );
}

#[test]
fn a_dropped_store_is_a_difference_in_order() {
    let store = "GLOBAL_STORE_DWORD $vgpr0_vgpr1, $vgpr2, 0, 0, implicit $exec\n";
    let found = change(&format!("{store}S_ENDPGM 0"), store, "").0.unwrap();
    assert_eq!(found.discrepancy, Discrepancy::Order);
}

const LOOP: &str = "$vgpr9 = V_WRITELANE_B32 $sgpr4, 0, $vgpr9
    $vgpr9 = V_WRITELANE_B32 $sgpr5, 1, $vgpr9
    $sgpr6 = S_MOV_B32 0
    bb.1:
    $sgpr7 = V_READLANE_B32 $vgpr9, 0
    $vgpr0 = V_XOR_B32_e32 $sgpr7, $vgpr0, implicit $exec
    $vgpr0 = V_ADD_U32_e32 4242, $vgpr0, implicit $exec
    $vgpr0 = V_MUL_LO_U32_e64 $vgpr0, 5, implicit $exec
    $sgpr6 = S_ADD_I32 $sgpr6, 1, implicit-def $scc
    S_CMP_LT_U32 $sgpr6, 5, implicit-def $scc
    S_CBRANCH_SCC1 %bb.1, implicit $scc
    bb.2:
    S_ENDPGM 0, implicit $vgpr0";

#[test]
fn the_culprit_is_the_instruction_that_was_changed() {
    for (old, new) in [
        ("4242", "4243"),
        ("V_READLANE_B32 $vgpr9, 0", "V_READLANE_B32 $vgpr9, 1"),
    ] {
        let (found, after) = change(LOOP, old, new);
        let culprit = after[found.unwrap().culprit.unwrap()].to_string();
        assert!(culprit.contains(new), "{culprit}");
    }
}

#[test]
fn a_counterexample_is_small_and_replays_from_its_saved_state() {
    let (found, after) = change(LOOP, "V_READLANE_B32 $vgpr9, 0", "V_READLANE_B32 $vgpr9, 1");
    let found = found.unwrap();
    assert_eq!(
        (found.exec, found.initial.len()),
        (1, 2),
        "{:?}",
        found.initial
    );
    let state: WaveState =
        serde_json::from_str(&serde_json::to_string(&found.state).unwrap()).unwrap();
    let replayed = find_difference(&function(LOOP), &after, &Options::default(), &[state]).unwrap();
    assert_eq!(replayed.unwrap().values(), found.values());
}

#[test]
fn a_state_of_another_format_version_is_refused() {
    let error = serde_json::from_str::<WaveState>(r#"{"version": 2, "seed": 0}"#).unwrap_err();
    assert!(error.to_string().contains("format version 2"), "{error}");
}

#[test]
fn scratch_memory_is_addressed_by_the_byte() {
    let body = "SCRATCH_STORE_DWORD_SADDR $vgpr0, $sgpr0, 0, 0, implicit $exec, implicit $flat_scr
        SCRATCH_STORE_BYTE_SADDR $vgpr1, $sgpr0, 2, 0, implicit $exec, implicit $flat_scr
        $vgpr2 = SCRATCH_LOAD_SSHORT_SADDR $sgpr0, 1, 0, implicit $exec, implicit $flat_scr
        S_NOP 0, implicit $vgpr2";
    let mut state = WaveState::new(0);
    state.set_exec(1);
    for (name, value) in [("$sgpr0", 64), ("$vgpr0", 0x4433_2211), ("$vgpr1", 0x99)] {
        state.set_register(name, value);
    }
    let run = run(&function(body), &state, RunOptions::default()).unwrap();
    assert_eq!(
        run.observations[2].values[0].words[0],
        Word::defined(0xffff_9922)
    );
}

#[test]
fn an_endless_loop_runs_out_of_steps() {
    let how = RunOptions {
        max_steps: 100,
        ..RunOptions::default()
    };
    assert_eq!(
        run(&function("S_BRANCH %bb.0"), &WaveState::new(0), how)
            .unwrap()
            .ending,
        Ending::OutOfSteps
    );
}

#[test]
fn a_scalar_is_observed_even_when_no_lane_is_active() {
    let body = "$exec = S_MOV_B64 0
        S_NOP 0, implicit $sgpr8";
    let (found, after) = change(body, "implicit", "implicit undef");
    assert_eq!(found.unwrap().register, "$sgpr8");
    assert!(!crate::prover_accepts(
        &function(body),
        &after,
        &Options::default()
    ));
}

#[test]
fn an_undefined_scc_that_is_parked_in_a_low_bit_does_not_spoil_the_rest() {
    let body = "$sgpr4 = S_MOV_B32 16
        $scc = IMPLICIT_DEF
        $sgpr4 = S_ADD_U32 $sgpr4, 8, implicit-def $scc
        S_ENDPGM 0, implicit $sgpr4";
    let add = "S_ADD_U32 $sgpr4, 8, implicit-def $scc";
    let parks = "S_ADDC_U32 $sgpr4, 8, implicit-def $scc, implicit $scc";
    assert!(change(body, add, parks).0.is_some());
    let clears = format!("{parks}\n$sgpr4 = S_BITSET0_B32 0, $sgpr4");
    assert!(change(body, add, &clears).0.is_none());
}

#[test]
fn the_bits_that_an_or_settles_are_settled_on_either_unit() {
    let body = "%0:sreg_32 = IMPLICIT_DEF
        %1:sreg_32 = S_OR_B32 %0, 48, implicit-def $scc
        %2:vgpr_32 = COPY %1
        S_ENDPGM 0, implicit %2";
    let or = |bits| format!("V_OR_B32_e64 %0, {bits}, implicit $exec");
    assert!(change(body, "COPY %1", &or(48)).0.is_none());
    assert!(change(body, "COPY %1", &or(16)).0.is_some());
}
