FC = gfortran
SOURCES = $(wildcard src/*.f)

# The command prints the files to compile, in order.
gradient: main.f $(SOURCES)
	files=$$(odyssey cotangent src --head cost --wrt p --of j) && \
	$(FC) -std=legacy -O2 -o $@ $$files $^
