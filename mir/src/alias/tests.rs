use super::Aliasing;
use crate::{Instr, op};

const IR: &str = r#"
@a = internal addrspace(3) global [8 x i32] poison
@b = internal addrspace(3) global [8 x i32] poison
@dynamic = external addrspace(3) global [0 x i32]
define void @other(ptr noalias %p, ptr noalias %q) {
  store i32 0, ptr %p
}
define void @f(ptr noalias %r, ptr noalias %s, ptr %p, ptr %q, ptr addrspace(4) %k, i1 %c) {
  %slot = alloca i32
  %loaded = load ptr, ptr %p
  %argument = load ptr, ptr addrspace(4) %k
  %walk = phi ptr [ %r, %0 ], [ %next, %1 ]
  %next = getelementptr inbounds { i32, i32 }, ptr %walk, i64 1
  %either = select i1 %c, ptr %r, ptr %s
  store i32 0, ptr %slot
  store i32 0, ptr %loaded
  store i32 0, ptr %argument
  store i32 0, ptr %next
  store i32 0, ptr %either
  store i32 0, ptr %r
  store i32 0, ptr %s
  store i32 0, ptr addrspace(3) @a
  store i32 0, ptr addrspace(3) getelementptr (i8, ptr addrspace(3) @b, i32 4)
  store i32 0, ptr addrspace(3) @dynamic
  store i32 0, ptr %p, align 4, !tbaa !10, !alias.scope !24, !noalias !25
  store i32 0, ptr %p, align 4, !tbaa !13, !alias.scope !26
  store i32 0, ptr %q, align 4, !tbaa !10, !noalias !24
  store i32 0, ptr %q, align 4, !tbaa !11, !alias.scope !25
  store i32 0, ptr %q, align 4, !tbaa !12
  store i32 0, ptr %q, align 4, !tbaa !14
  store i32 0, ptr %q, align 4, !tbaa !15
}
!0 = !{!"root"}
!1 = !{!"char", !0, i64 0}
!2 = !{!"int", !1, i64 0}
!3 = !{!"float", !1, i64 0}
!4 = !{!"pair", !2, i64 0, !2, i64 4}
!5 = !{!"another root"}
!6 = !{!"double", !5, i64 0}
!10 = !{!2, !2, i64 0}
!11 = !{!3, !3, i64 0}
!12 = !{!1, !1, i64 0}
!13 = !{!4, !2, i64 0}
!14 = !{!4, !2, i64 4}
!15 = !{!6, !6, i64 0}
!20 = distinct !{!20}
!21 = distinct !{!21, !20}
!22 = distinct !{!22, !20}
!24 = !{!21}
!25 = !{!22}
!26 = !{!21, !22}
"#;

fn are_apart(ir: &str, a: &str, b: &str) -> bool {
    let aliasing = &Aliasing::of_functions(ir)["f"];
    let [a, b] = [a, b].map(|pointer| {
        let mut instr = Instr::new(op::FLAT_STORE_DWORD, Vec::new());
        instr.memory = Some(format!("(store (s32) into {pointer})").into());
        aliasing.provenance(&instr.memory_operands().next().unwrap())
    });
    assert_eq!(a.excludes(b), b.excludes(a));
    a.excludes(b)
}

#[test]
fn objects_types_and_scopes_keep_accesses_apart() {
    for (a, b) in [
        ("%ir.r", "%ir.s"),
        ("%ir.next", "%ir.s + 4"),
        ("%ir.r", "%ir.p"),
        ("%ir.r", "%ir.argument"),
        ("%ir.slot", "%ir.p"),
        (
            "@a",
            "`ptr addrspace(3) getelementptr (i8, ptr addrspace(3) @b, i32 4)`",
        ),
        ("%ir.p, !tbaa !10", "%ir.q, !tbaa !11"),
        ("%ir.p, !tbaa !13", "%ir.q, !tbaa !14"),
        ("%ir.p, !noalias !25", "%ir.q, !alias.scope !25"),
    ] {
        assert!(are_apart(IR, a, b), "{a} and {b}");
    }
}

#[test]
fn nothing_else_does() {
    for (a, b) in [
        ("%ir.p", "%ir.q"),
        ("%ir.r", "%ir.next"),
        ("%ir.r", "%ir.loaded"),
        ("%ir.either", "%ir.s"),
        ("%ir.either", "%ir.r"),
        ("%ir.p", "%ir.argument"),
        ("%ir.p", "@a"),
        ("@a", "@dynamic"),
        ("%ir.p, !tbaa !10", "%ir.q, !tbaa !10"),
        ("%ir.p, !tbaa !10", "%ir.q, !tbaa !12"),
        ("%ir.p, !tbaa !13", "%ir.q, !tbaa !10"),
        ("%ir.p, !tbaa !10", "%ir.q, !tbaa !15"),
        ("%ir.p, !tbaa !11", "%ir.q, !tbaa !10"),
        ("%ir.p, !alias.scope !26", "%ir.q, !noalias !24"),
    ] {
        assert!(!are_apart(IR, a, b), "{a} and {b}");
    }
}

#[test]
fn objects_that_may_share_a_slot_are_not_apart() {
    let merged = IR.replace("  %slot =", "  %merged = alloca i32\n  %slot =");
    assert!(!are_apart(&merged, "%ir.slot", "%ir.p"));
    assert!(are_apart(
        &merged,
        "%ir.r, addrspace 1",
        "%ir.s, addrspace 1"
    ));
}
