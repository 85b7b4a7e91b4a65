// Package bench times whole jobs, beside their peers where those are installed:
//
//	go test -bench . -benchtime 1x -timeout 0 ./bench
//
// The Survey benchmarks run every command and the main Go calls on generated inputs: small, ten times
// as large, and with 64 threads. The others run the large workloads that the speed targets name.
//
// The output is in the form that benchstat reads, and ends with one table of ratios, throughput and
// peak memory. A benchmark that lacks its peer or its data skips, and names what to provide:
//
//	MARKERN_CORPUS  a large text file; without it, n-gram jobs run on generated text
//	MARKERN_SHARED  the folder of reference data and peers.py
//	MARKERN_PYTHON  a Python with scikit-learn and gensim
//	PATH            KenLM's and LIBSVM's programs
package bench
