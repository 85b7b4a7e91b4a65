# Makes the files that the examples in the help and the README read.
book=$(go env GOROOT)/src/testdata/Isaac.Newton-Opticks.txt
sed -n 1,400p "$book" >corpus.txt
sed -n 401,500p "$book" >more.txt
sed -n 501,550p "$book" >heldout.txt
sed -n 551,600p "$book" >test.txt
printf 'ray\trays\t9\nlight\tglass\t3\nthe\tlight\t1\n' >similarities.tsv
printf ',sun,rain\nsun,0.9,0.1\nrain,0.5,0.5\n' >weather.csv

houses() {
	echo area,age,town,price,sold
	for i; do
		echo "$((40 + i * 37 % 161)),$((i * 53 % 97)),town$((i % 3)),$((80 + i * 37 % 161 * 2 + i % 7)),$((i * 53 % 97 < 50))"
	done
}
houses {1..80} >houses.csv
houses {81..100} >test.csv
printf 'id,area,age,town,sold\nA,120,10,town1,1\n' >new.csv
