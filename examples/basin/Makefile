FC = gfortran

gradient: main.f90 $(wildcard src/*.f90)
	files=$$(odyssey cotangent src --head basin::cost --wrt f%h,f%rate --of j --with-sources) && \
	$(FC) -O2 -o $@ $$files $<
