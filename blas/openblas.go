//go:build cgo

package blas

/*
#cgo LDFLAGS: -lopenblas
#include <stddef.h>

char *openblas_get_corename(void);
void openblas_set_num_threads(int);
void spotrf_(char *, int *, float *, int *, int *, size_t);
void dpotrf_(char *, int *, double *, int *, int *, size_t);
void dsyevd_(char *, char *, int *, double *, int *, double *, double *, int *, int *, int *, int *, size_t, size_t);

// These exist only where OpenBLAS was built for many cores at once.
void gotoblas_dynamic_quit(void) __attribute__((weak));
void gotoblas_dynamic_init(void) __attribute__((weak));

// Its own threads would spin for a tenth of a second before they slept.
int blas_thread_shutdown_(void) __attribute__((weak));

static void use_one_thread(void) {
	openblas_set_num_threads(1);
	if (blas_thread_shutdown_) blas_thread_shutdown_();
}

static void choose_core_again(void) {
	if (gotoblas_dynamic_quit && gotoblas_dynamic_init) {
		gotoblas_dynamic_quit();
		gotoblas_dynamic_init();
	}
}

// LAPACK is column-major, so our lower triangle is its upper one.
static int spotrf_lower(int n, float *a, int lda) {
	int info;
	spotrf_("U", &n, a, &lda, &info, 1);
	return info;
}

static int dpotrf_lower(int n, double *a, int lda) {
	int info;
	dpotrf_("U", &n, a, &lda, &info, 1);
	return info;
}

static int dsyevd_lower(int n, double *a, int lda, double *w, double *work, int lwork, int *iwork, int liwork) {
	int info;
	dsyevd_("V", "U", &n, a, &lda, w, work, &lwork, iwork, &liwork, &info, 1, 1);
	return info;
}
*/
import "C"

import (
	"os"

	"gonum.org/v1/netlib/blas/netlib"

	"github.com/markern/markern/compute/simd"
)

// Fast reports whether this build runs on OpenBLAS.
const Fast = true

var backEnd netlib.Implementation

func init() {
	C.use_one_thread()
	const variable = "OPENBLAS_CORETYPE"
	if better := betterCore(core(), simd.Active()); better != "" && os.Getenv(variable) == "" {
		if os.Setenv(variable, better) == nil {
			C.choose_core_again()
			_ = os.Unsetenv(variable) // only a child process would see it
		}
	}
}

func core() string { return C.GoString(C.openblas_get_corename()) }

// Name names the back end and the kernels that it runs.
func Name() string { return "OpenBLAS " + core() }

func spotrf(a Matrix[float32]) bool {
	return C.spotrf_lower(C.int(a.Rows), (*C.float)(&a.Data[0]), C.int(a.Stride)) == 0
}

func dpotrf(a Matrix[float64]) bool {
	return C.dpotrf_lower(C.int(a.Rows), (*C.double)(&a.Data[0]), C.int(a.Stride)) == 0
}

func dsyev(a Matrix[float64], values []float64) bool {
	n := a.Rows
	work, integers := make([]C.double, 1+70*n+2*n*n), make([]C.int, 3+5*n)
	return C.dsyevd_lower(C.int(n), (*C.double)(&a.Data[0]), C.int(a.Stride), (*C.double)(&values[0]),
		&work[0], C.int(len(work)), &integers[0], C.int(len(integers))) == 0
}
