package example;

import dev.ferrule.FerruleException;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.springframework.http.HttpStatus;
import org.springframework.http.ProblemDetail;
import org.springframework.web.bind.annotation.ExceptionHandler;
import org.springframework.web.bind.annotation.RestControllerAdvice;

/** Turns Ferrule's failures into HTTP statuses, with the row and the column that are at fault. */
@RestControllerAdvice
class Problems {
  private static final Logger LOG = LoggerFactory.getLogger(Problems.class);

  @ExceptionHandler
  ProblemDetail of(FerruleException failure) {
    HttpStatus status =
        switch (failure.status()) {
          case SPEC_MISMATCH, BAD_ARGUMENT, LIMIT -> HttpStatus.BAD_REQUEST;
          case OVERLOADED, CANCELLED, CLOSED -> HttpStatus.SERVICE_UNAVAILABLE;
          case DEADLINE -> HttpStatus.GATEWAY_TIMEOUT;
          default -> HttpStatus.INTERNAL_SERVER_ERROR;
        };
    if (status == HttpStatus.INTERNAL_SERVER_ERROR) {
      LOG.error("A run failed", failure);
      return ProblemDetail.forStatus(status);
    }
    ProblemDetail problem = ProblemDetail.forStatusAndDetail(status, failure.getMessage());
    failure.index().ifPresent(row -> problem.setProperty("row", row));
    failure.column().ifPresent(column -> problem.setProperty("column", column));
    return problem;
  }
}
