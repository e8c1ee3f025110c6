; RUN: %opt -O2 -print-pipeline-passes -disable-output %s | FileCheck %s --check-prefix=ALL
; RUN: %opt -passes=chainfold -print-pipeline-passes -disable-output %s | FileCheck %s --check-prefix=ALL
; ALL-DAG: chainfold-reshape
; ALL-DAG: chainfold-matmul
; ALL-DAG: chainfold-kernels
; ALL-DAG: chainfold-index
; ALL-DAG: chainfold-unflatten
; ALL-DAG: chainfold-commute

; RUN: %opt -O0 -print-pipeline-passes -disable-output %s | FileCheck %s --check-prefix=NONE
; NONE-NOT: chainfold

; RUN: %opt -O2 -chainfold-disable=matmul,index -print-pipeline-passes -disable-output %s \
; RUN:   | FileCheck %s --check-prefix=SOME --implicit-check-not=chainfold-matmul --implicit-check-not=chainfold-index
; SOME: chainfold-commute

; RUN: not %opt -O2 -chainfold-disable=matrix -disable-output %s 2>&1 | FileCheck %s --check-prefix=UNKNOWN
; UNKNOWN: Cannot find option named 'matrix'
