; An unknown parameter is an error that lists the valid ones.
; RUN: not %opt -passes='chainfold-matmul<cost=time>' -disable-output %s 2>&1 | FileCheck %s --check-prefix=MATMUL
; MATMUL: error: invalid chainfold-matmul parameter 'cost=time'; valid parameters: cost=target, cost=flops
; RUN: not %opt -passes='chainfold-commute<sort>' -disable-output %s 2>&1 | FileCheck %s --check-prefix=COMMUTE
; COMMUTE: error: invalid chainfold-commute parameter 'sort'; valid parameters: schedule
; RUN: not %opt -passes='chainfold-index<x>' -disable-output %s 2>&1 | FileCheck %s --check-prefix=INDEX
; INDEX: error: invalid chainfold-index parameter 'x'; valid parameters: none

; Parameters survive printing.
; RUN: %opt -passes='function(chainfold-matmul<cost=flops>,print<chainfold-matmul>,chainfold-commute<schedule>)' \
; RUN:   -print-pipeline-passes -disable-output %s | FileCheck %s --check-prefix=PRINTED
; PRINTED: function(chainfold-matmul<cost=flops>,print<chainfold-matmul>,chainfold-commute<schedule>)
